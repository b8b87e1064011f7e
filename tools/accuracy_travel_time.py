"""Errors and interval coverage of the travel-time models on the real road data sets."""

import argparse
import time

import pandas as pd
from road_sets import SPLITS, road_set

import keras_st as kst

HEADLINE = {
    "avg, training days only": {"model": "avg", "refit": 0},
    "avg": {"model": "avg"},
    "eta_trees": {"model": "eta_trees"},
    "dueta": {"model": "dueta"},
}
SHORT = {"epochs": 1, "refit": 0}
STUDY = {
    "dueta": {"model": "dueta"},
    "no route-aware encoding": {"model": "dueta", "route_aware": False},
    "no high-order neighbours": {"model": "dueta", "high_order": 0},
    "no graph": {"model": "dueta", "graph": False},
    "lags=3": {"model": "dueta", "lags": 3},
    "no driver": {"model": "dueta", "driver": False},
    "deeptravel": {"model": "deeptravel"},
    "constgat": {"model": "constgat"},
    "paper preset": {"model": "dueta", "preset": "paper"},
}


def measure(routes, validation, since, model, **options):
    start = time.process_time()
    predictor = kst.fit(model, routes.until(since), validation=validation, verbose=0, **options)
    fit_seconds = time.process_time() - start
    result = predictor.evaluate(routes, since, level=90)
    mape = result.by("congested")["mape"]
    scores = {name: result.metrics[name] for name in ("mae", "rmse", "mape", "coverage")}
    return scores | {"mape_congested": mape.get(True), "mape_free": mape.get(False), "cpu_s": fit_seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SPLITS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--ablations", action="store_true", help="ablations and neural baselines, one epoch each"
    )
    parser.add_argument("--rows", nargs="+", help="only the rows with these labels")
    arguments = parser.parse_args()
    rows = {label: row | SHORT for label, row in STUDY.items()} if arguments.ablations else HEADLINE
    runs = {}
    for name in arguments.sets:
        data = road_set(name)
        for label in arguments.rows or rows:
            for seed in range(arguments.seeds):
                runs[name, label, seed] = scores = pd.Series(
                    measure(*data, seed=seed, **rows[label]), dtype=float
                )
                print(name, label, seed, scores.round(2).to_dict(), flush=True)
    print(pd.DataFrame(runs).T.groupby(level=[0, 1], sort=False).mean().round(2).to_string())
