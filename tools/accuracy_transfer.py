"""The transfer table: RMSE in a city with three days of data, one hour ahead, over the next ten days."""

import argparse
import json
import time

import numpy as np
import pandas as pd
from common import jonas

import keras_st as kst

PAIRS = (("nyc_taxi", "nyc_bike"), ("nyc_taxi", "dc_taxi"), ("nyc_bike", "dc_bike"))
# Both are Saturdays. Settings are chosen on the rehearsal, which ends before the test's first day.
OPENING, REHEARSAL = pd.Timestamp("2016-01-09"), pd.Timestamp("2015-12-05")
ALONE = {"source": None}
ROWS = {
    "last": ("last", ALONE),
    "yesterday": ("yesterday", ALONE),
    "anycity": ("anycity", ALONE),
    "stdaan": ("stdaan", {}),
    "no_mmd": ("stdaan", {"gamma": 0}),
    "non_att": ("stdaan", {"attention": False}),
    "non_ext": ("stdaan", {"external": False}),
    "three_days": ("stdaan", {"days": 3}),
    "no_source": ("stdaan", ALONE),
    "paper": ("stdaan", {"preset": "paper"}),
    "convlstm": ("convlstm", ALONE),
    "convlstm_tuned": ("convlstm", {}),
    "dmvst_tuned": ("dmvst", {}),
    "regiontrans": ("regiontrans", {}),
    "metast": ("metast", {}),
}


def hourly(name):
    demand = jonas(name)
    hours = demand.values.reshape(-1, demand.layout.steps_per_day // 24, *demand.values.shape[1:]).sum(1)
    return kst.Demand.from_array(hours, demand.start, "1h")


def score(row, pair, opening, seed, changes):
    """The target has no data before `opening`, not even as history."""
    model, options = ROWS[row]
    source, target = map(hourly, pair)
    since = opening + pd.Timedelta(days=3)
    target = target.since(opening).until(since + pd.Timedelta(days=10))
    start = time.process_time()
    options = {"source": source.until(since), **options, **changes}
    predictor = kst.fit(model, target.until(since), seed=seed, verbose=0, **options)
    cost = time.process_time() - start
    metrics = predictor.evaluate(target, since=since, level=90).metrics
    tomorrow = predictor.evaluate(target, since=since, horizon=24, every="1D").metrics
    return metrics["rmse"], metrics["coverage"], tomorrow["rmse"], cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rehearse", action="store_true", help="open the target five weeks earlier")
    parser.add_argument("--options", type=json.loads, default={}, help="JSON options for every fit")
    arguments = parser.parse_args()
    opening, seeds = REHEARSAL if arguments.rehearse else OPENING, range(arguments.seeds)
    print(
        "| Model |",
        *(f"{a} -> {b} |" for a, b in PAIRS),
        "90% coverage | A day ahead | CPU s |\n" + "|---" * 7 + "|",
    )
    for row in arguments.rows:
        runs = [[score(row, pair, opening, seed, arguments.options) for seed in seeds] for pair in PAIRS]
        rmse, coverage, tomorrow, cost = np.moveaxis(runs, -1, 0)
        errors = (
            f"{each.mean():.3f}" + f" ± {np.ptp(each) / 2:.3f}" * (len(each) > 1) + " |" for each in rmse
        )
        covered = ", ".join(f"{share:.1f}" for share in coverage.mean(1))
        ahead = ", ".join(f"{error:.2f}" for error in tomorrow.mean(1))
        print(f"| {row} |", *errors, f"{covered} | {ahead} | {cost.mean():.0f} |", flush=True)


if __name__ == "__main__":
    main()
