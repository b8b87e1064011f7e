"""One-step and day-ahead errors, and interval coverage, of demand models on real data."""

import argparse
import time

import pandas as pd
from common import DEMAND_SETS, TRIP_SETS, demand_set

import keras_st as kst


def measure(model, demand, since, seed):
    start = time.perf_counter()
    predictor = kst.fit(model, demand.until(since), seed=seed, verbose=0)
    fit_seconds = time.perf_counter() - start
    result = predictor.evaluate(demand, since, level=90)
    frame = result.frame
    busiest = frame.groupby("region")["actual"].mean().nlargest(len(demand.regions) // 10).index
    day = predictor.evaluate(demand, since, horizon=demand.layout.steps_per_day, every="1D", level=90)
    return {
        "rmse": result.metrics["rmse"],
        "mae": result.metrics["mae"],
        "coverage": result.metrics["coverage"],
        "busiest_coverage": result.score(frame[frame["region"].isin(busiest)])["coverage"],
        "day_rmse": day.metrics["rmse"],
        "day_coverage": day.metrics["coverage"],
        "fit_seconds": fit_seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", default=["ha", "last", "yesterday", "lightgbm", "dmvst", "auto"]
    )
    parser.add_argument("--sets", nargs="+", default=DEMAND_SETS, help=f"also: {', '.join(TRIP_SETS)}")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rehearse", action="store_true", help="score the days before the test days")
    arguments = parser.parse_args()
    runs = {}
    for name in arguments.sets:
        demand, since = demand_set(name, arguments.rehearse)
        for model in arguments.models:
            for seed in range(arguments.seeds):
                runs[name, model, seed] = scores = measure(model, demand, since, seed)
                print(name, model, seed, {key: round(value, 4) for key, value in scores.items()}, flush=True)
    print(pd.DataFrame(runs).T.groupby(level=[0, 1], sort=False).mean().round(3).to_string())
