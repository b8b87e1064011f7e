"""A small regression with an embedding, quick enough to train many times."""

import numpy as np

from keras_st.backend import keras
from keras_st.inputs.batches import Batches, batched, normalised, pad_batch
from keras_st.training.recipe import Recipe
from keras_st.training.run import Run
from keras_st.training.train import train


class ToyBatches(Batches):
    """With `slope=-1` the targets are the opposite, so that training makes validation worse."""

    def __init__(self, rows=13, slope=1.0):
        super().__init__(None, None, batch_size=5, epoch_targets=rows)
        self.rows, self.slope = rows, slope

    def sample_epoch(self, rng):
        return batched(rng.permutation(self.rows), self.size)

    def make_batch(self, examples, rng):
        rows, real = pad_batch(examples, self.size)
        x = np.stack([np.sin(rows), np.cos(rows)], 1).astype(np.float32)
        return {"x": x, "id": (rows % 3).astype(np.int32)}, self.slope * (3 * x[:, :1] + 2), normalised(real)


def toy_model(dropout=0.0):
    inputs = {"x": keras.Input((2,), name="x"), "id": keras.Input((), dtype="int32", name="id")}
    hidden = keras.layers.Dense(4, "tanh")(inputs["x"]) + keras.layers.Embedding(3, 4)(inputs["id"])
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Dropout(dropout)(hidden)))
    model.compile(loss="mse")
    return model


def fit_toy(run=None, training=None, validation=None, dropout=0.0, seed=0, **options):
    """The fitted weights, as one vector, and the history."""
    recipe = Recipe(**{"epochs": 4, "learning_rate": 0.05, "weight_decay": 0.1} | options)
    run = run or Run(verbose=0)
    model, history = train(
        lambda: toy_model(dropout), training or ToyBatches(), validation, recipe, run, label="toy", seed=seed
    )
    return flat(model), history


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


class AtStep(keras.callbacks.Callback):
    """Calls `action` after the `step`th training step, counted from 1, and counts the steps."""

    def __init__(self, step=None, action=None):
        super().__init__()
        self.step, self.action, self.steps = step, action, 0

    def on_train_batch_end(self, batch, logs=None):
        self.steps += 1
        if self.steps == self.step:
            self.action()


class FewSteps(AtStep):
    """Ends each stage after `steps` steps."""

    def __init__(self, steps):
        super().__init__(steps, lambda: setattr(self.model, "stop_training", True))

    def on_train_begin(self, logs=None):
        self.steps = 0


class EpochWeights(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.seen = []

    def on_test_end(self, logs=None):
        self.seen.append(flat(self.model))
