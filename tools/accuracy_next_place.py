"""Next-place accuracy on real visits, with paired intervals for the differences in MRR.

python tools/accuracy_next_place.py nyc user_markov deepmove --seeds 3
python tools/accuracy_next_place.py hangzhou rnn rnn,embedding=ctle
"""

import argparse
import time
from ast import literal_eval

import numpy as np
import pandas as pd
from visit_sets import visit_set

import keras_st as kst

METRICS = ["acc@1", "acc@5", "acc@10", "mrr"]
RESAMPLES = 2_000


def parse_model(text):
    name, *pairs = text.split(",")
    options = (pair.split("=") for pair in pairs)
    return name, {key: value if value[0].islower() else literal_eval(value) for key, value in options}


def paired_interval(ours, theirs, users):
    """The 95% interval of the gain in MRR, in percent. Users are resampled, since their targets are alike."""
    sums = pd.DataFrame({"ours": ours, "theirs": theirs}).groupby(users).sum().to_numpy()
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))].sum(1)
    return np.percentile(100 * (drawn[:, 0] / drawn[:, 1] - 1), [2.5, 97.5])


def summary(results):
    """The means over seeds, and each seed's MRR."""
    scores = pd.DataFrame([result.metrics for result in results])[METRICS]
    means = ", ".join(f"{metric} {mean:.4f}" for metric, mean in scores.mean().items())
    seeds = " ".join(f"{mrr:.4f}" for mrr in scores["mrr"])
    return f"{means} (seeds: {seeds}); {len(results[0].frame):,} targets"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=["nyc", "hangzhou"])
    parser.add_argument("models", nargs="*", default=["user_markov", "frequent", "deepmove"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--train-only", action="store_true", help="Keep the validation period out of the fit."
    )
    parser.add_argument(
        "--rehearse", action="store_true", help="Score the validation period, to choose settings."
    )
    parser.add_argument("--questions", action="store_true", help="Also score known times and new places.")
    arguments = parser.parse_args()
    visits, validation, since, targets = visit_set(arguments.data)
    if arguments.rehearse:
        visits, since, targets = visits.until(since), validation, None
    alone = arguments.train_only or arguments.rehearse
    train, validation = (visits.until(validation), 0) if alone else (visits.until(since), validation)

    reciprocals = {}
    for text in arguments.models:
        (name, options), results, start = parse_model(text), [], time.process_time()
        asked = {"time known": [], "new places": []}
        for seed in range(arguments.seeds):
            predictor = kst.fit(name, train, validation=validation, seed=seed, verbose=0, **options)
            results.append(predictor.evaluate(visits, since, targets=targets))
            if arguments.questions:
                asked["new places"].append(predictor.evaluate(visits, since, new_only=True))
            if arguments.questions and predictor.schema.history.timed:
                asked["time known"].append(
                    predictor.evaluate(visits, since, targets=targets, known_time=True)
                )
        took = (time.process_time() - start) / len(results)
        print(f"{text}: {summary(results)}; {took:.0f} CPU s a seed", flush=True)
        for question, answers in asked.items():
            if answers:
                print(f"    {question}: {summary(answers)}")
        ours = np.mean([1 / result.frame["rank"] for result in results], axis=0)
        for other, theirs in reciprocals.items():
            gain = 100 * (ours.mean() / theirs.mean() - 1)
            low, high = paired_interval(ours, theirs, results[0].frame["user"].to_numpy())
            print(f"    MRR against {other}: {gain:+.1f}% ({low:+.1f} to {high:+.1f})")
        reciprocals[text] = ours


if __name__ == "__main__":
    main()
