"""Remake the weights that `anycity` ships with, from the training cities alone.

    python tools/pretrain.py
    python tools/pretrain.py --hold-out chicago bogota --epochs 10 --out trial.npz

The second form is how settings are chosen: it scores the cities that it did not train on.
"""

import argparse
import time

import numpy as np
import pandas as pd
from common import data_folder
from pretrain_cities import draw_city, read_city

from keras_st.backend import keras
from keras_st.files import check_writable
from keras_st.inputs.batches import Batches
from keras_st.inputs.demand import days
from keras_st.inputs.demand.day_batches import example, stacked
from keras_st.inputs.demand.schema import WholeDays
from keras_st.models.anycity.builder import anycity
from keras_st.models.anycity.weights import SHIPPED, save_weights
from keras_st.tasks.demand.direct import at_once
from keras_st.tasks.demand.quantiles import DECILES, interpolated, pinball
from keras_st.tasks.keras_estimator import KerasEstimator
from keras_st.training.recipe import Recipe
from keras_st.training.run import Run
from keras_st.training.tensorflow_loop import DistributedAdamW
from keras_st.training.train import train

# How often a batch has so many steps a day, series, and days of history.
STEPS_A_DAY = {1: 0.03, 4: 0.015, 12: 0.025, 24: 0.45, 48: 0.37, 96: 0.1, 288: 0.01}
SERIES = {2: 0.03, 8: 0.05, 24: 0.37, 40: 0.45, 96: 0.1}
HISTORY = {1: 0.015, 2: 0.025, 3: 0.04, 5: 0.03, 8: 0.04, 14: 0.06, 24: 0.09, days.MAX_DAYS: 0.7}
# An epoch draws this many sets of cities, and cuts this many batches from each.
GROUPS, REPEATS = 20, 20


class Examples(Batches):
    """Each example is one origin in a city of its own. `profile` is the list of real cities."""

    def sample_epoch(self, rng):
        groups = []
        for _ in range(GROUPS):
            day, series, channels = drawn(STEPS_A_DAY, rng), drawn(SERIES, rng), drawn({1: 0.4, 2: 0.6}, rng)
            regions = max(min(series, 3500 // day) // channels, 1)
            groups.append([draw_city(self.profile, day, regions, channels, rng) for _ in range(self.size)])
        return [groups[index] for index in rng.permutation(GROUPS * REPEATS) % GROUPS]

    def make_batch(self, examples, rng):
        day, parts = examples[0].day, []
        history = max(drawn(HISTORY, rng), 1 + (day == 1))
        for city in examples:
            origin = rng.integers(min(history * day, len(city.counts) // 2), len(city.counts) - day + 1)
            parts.append(example(city, city.known & city.scored, origin, history, rng))
        return stacked(parts)


class Muon(DistributedAdamW):
    """Steps a matrix along its orthogonalised momentum (Jordan et al., 2024). The features are highly
    correlated, and Adam is slow to learn from their differences."""

    def adam_step(self, gradient, variable, learning_rate):
        if len(variable.shape) < 2:
            return super().adam_step(gradient, variable, learning_rate)
        momentum = self._momentums[self._get_variable_index(variable)]
        average = 0.95 * momentum + gradient
        self.assign(momentum, average)
        step, tall = gradient + 0.95 * average, variable.shape[0] > variable.shape[1]
        step = (keras.ops.transpose(step) if tall else step) / (
            keras.ops.sqrt(keras.ops.sum(step * step)) + 1e-12
        )
        for _ in range(5):
            square = step @ keras.ops.transpose(step)
            step = 3.4445 * step + (2.0315 * square @ square - 4.775 * square) @ step
        size = 0.2 * max(variable.shape) ** 0.5 * learning_rate
        return self.assign_sub(variable, size * (keras.ops.transpose(step) if tall else step))


def drawn(chances, rng):
    return int(rng.choice(list(chances), p=list(chances.values())))


def errors(model, city, origins=80):
    """RMSE at the first step and over a day, and the deciles' loss, from origins all over `city`."""
    day = city.day
    drawn = np.sort(np.random.default_rng(0).integers(14 * day, len(city.counts) - day, origins))
    whole = np.array([origin for origin in drawn if city.known[origin - day : origin + day].all()])
    outputs = at_once(model, city, whole, day, WholeDays())
    actual = city.counts[whole[:, None] + np.arange(day)]
    squares = (actual - outputs[..., 0]) ** 2
    deciles = interpolated(outputs[..., 1:].reshape(actual.size, -1), DECILES).round()
    wql = 2 * pinball(actual.ravel(), deciles, DECILES).sum() / actual.sum()
    return {"step": squares[:, 0].mean() ** 0.5, "24h": squares.mean() ** 0.5, "wql": wql}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--epochs", type=int, default=50, help=f"of {GROUPS * REPEATS} batches each")
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--weight-decay", type=float, default=0.1)
    parser.add_argument("--hold-out", nargs="+", default=[], help="the beginnings of files' names")
    parser.add_argument("--strategy", choices=["single", "mirrored"])
    parser.add_argument("--checkpoint", help="a folder to resume from")
    parser.add_argument("--out", default=SHIPPED, help="by default, the weights in the package")
    args = parser.parse_args()
    if args.hold_out and args.out == SHIPPED:
        parser.error("--hold-out needs --out, or it would replace the shipped weights")
    check_writable(args.out)

    cities = {path.stem: read_city(path) for path in sorted((data_folder() / "cities/train").glob("*.npz"))}
    held_out = {name: cities.pop(name) for name in list(cities) if name.startswith(tuple(args.hold_out))}
    recipe = Recipe(
        args.epochs, batch_size=12, learning_rate=args.learning_rate, weight_decay=args.weight_decay
    )
    examples = Examples(list(cities.values()), None, recipe.batch_size, recipe.epoch_targets, training=True)
    run = Run(strategy=args.strategy, checkpoint=args.checkpoint)
    model, _ = train(
        lambda: anycity(pretrained=False), examples, None, recipe, run, label="anycity", optimizer_type=Muon
    )
    save_weights(model, args.out)
    print(f"Wrote {args.out} after {time.process_time() / 60:.1f} CPU-minutes.")
    if held_out:
        model = KerasEstimator(model)
        table = pd.DataFrame({name: errors(model, city) for name, city in held_out.items()}).T
        table.loc["geometric mean"] = np.exp(np.log(table).mean())
        print(table.round(4).to_string())


if __name__ == "__main__":
    main()
