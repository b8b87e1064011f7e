"""The whole-day tables: the data's own scoring script's errors, with coverage and `predict`'s rate."""

import argparse
import json
import runpy
import time
import warnings

import numpy as np
import pandas as pd
from common import data_folder

import keras_st as kst

ROWS = {"shipped": ("anycity", {"epochs": 0}), "tuned": ("anycity", {}), "auto": ("auto", {})}
ROWS |= {name: (name, {}) for name in ("dmvst", "lightgbm")}


def score(protocol, path, row):
    (model, options), demand = ROWS[row], protocol["read"](path)
    day = demand.layout.steps_per_day
    origins = protocol["origins"](len(demand), day)
    pasts = [demand.cut(0, origin) for origin in origins]
    start = time.process_time()
    predictor = kst.fit(model, pasts[0], verbose=0, **options)
    clock, frames = [start, time.process_time()], []
    for past in pasts:
        frames.append(predictor.predict(past, day, level=90, quantiles=protocol["DECILES"]))
        clock.append(time.process_time())
    numbers = np.stack([frame.iloc[:, 3:].to_numpy().reshape(day, -1, 12) for frame in frames])
    sample = json.loads((path.parent / "samples.json").read_text())[path.stem]
    errors = protocol["errors"](path, numbers[..., 0], numbers[..., 3:], sample)

    steps, series = origins[:, None] + np.arange(day), demand.counts.reshape(len(demand), -1)
    inside = (numbers[..., 1] <= series[steps]) & (series[steps] <= numbers[..., 2])
    busier = series.mean(0) >= np.median(series.mean(0))
    fit, first, *later = np.diff(clock)
    return errors | {
        "coverage": 100 * inside[demand.observed[steps]][:, busier].mean(),
        "fit_s": fit,
        "first_s": first,
        "series_per_s": series.shape[1] / np.mean(later),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--sets", nargs="+", help="by default, all of them")
    args, folder = parser.parse_args(), data_folder() / "cities"
    protocol = runpy.run_path(str(folder / "score.py"))
    names = args.sets or sorted(path.stem for path in folder.glob("test/*.npz"))
    warnings.simplefilter("ignore", kst.DataWarning)
    for row in args.rows:
        scores = {}
        for name in names:
            scores[name] = score(protocol, folder / f"test/{name}.npz", row)
            print(row, name, {key: round(float(value), 4) for key, value in scores[name].items()}, flush=True)
        print(protocol["ratios"](pd.DataFrame(scores).T, folder / "test").round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
