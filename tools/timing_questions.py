"""Seconds to answer each kind of question through Python, `:ask` and the command line, at three sizes.

The cities are those of `timing.py`. Python and `:ask` are warm; a command starts cold and reads the raw file.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import urllib3
from common import apart, listening, seconds
from timing import write_city

import keras_st as kst
from keras_st.tasks.task import find_task

BRIEF = {"epochs": 1, "epoch_targets": 20_000, "verbose": 0}
FRESH = itertools.count()


def demand(data, folder):
    """By model, the predictor and its questions; then other work in Python."""
    ahead = pd.date_range(data.start, data.end + pd.Timedelta("1D"), freq="h")
    rain = pd.DataFrame({"time": ahead, "rain": np.random.default_rng(0).poisson(0.2, len(ahead))})
    is_wet = rain.set_index("time")["rain"].asof(data.times).to_numpy() > 0
    starts = pd.date_range(data.start + pd.Timedelta("18h"), data.end + pd.Timedelta("1D"), freq="1D")
    matches = pd.DataFrame(
        {"start": starts, "end": starts + pd.Timedelta("2h"), "kind": "match", "region": 0}
    )
    dampened = replace(data, counts=data.counts // np.where(is_wet, 2, 1).astype(np.float32)[:, None, None])
    told = dampened.with_weather(rain).with_events(matches[::7])
    day, since = {"horizon": "24h", "level": 90}, data.end - pd.Timedelta("3D")
    anycity = kst.fit("anycity", data.until(since), epochs=0, verbose=0)
    planner, forecast = kst.fit("anycity", told, epochs=0, verbose=0), anycity.predict(data, **day)
    models = {
        "anycity": (anycity, {"a day": day, "city totals": day | {"groups": "city", "window": "3h"}}),
        "dmvst": (kst.fit("dmvst", data, **BRIEF), {"a step": {"level": 90}, "a day": day}),
        "lightgbm": (kst.fit("lightgbm", data, **BRIEF | {"epochs": 100}), {"a day": day}),
        "ha": (kst.fit("ha", data), {"a day": day}),
    }
    return models, {
        "weather and events": lambda: planner.predict(told, weather=rain, events=matches[-1:], **day),
        "three days' backtest": lambda: anycity.evaluate(data, at="18:00", **day).report(
            folder / "report.html"
        ),
        "map": lambda: kst.write_forecast(forecast, data, folder / "map.html"),
    }


def next_place(data, folder):
    one = {"users": [str(data.frame["user"].iloc[0])]}
    predictor = kst.fit("deepmove", data, **BRIEF)
    questions = {"new places at 18:00": one | {"at": "18:00", "new_only": True}}
    return {"deepmove": (predictor, questions)}, {
        "similar": lambda: predictor.similar(data.frame["place"].iloc[0])
    }


def travel_time(data, folder):
    predictor, departure = kst.fit("dueta", data, **BRIEF), str(data.period[1].floor("min"))
    points = data.links.sample(200, replace=True, random_state=0)[["lat", "lon"]]
    points = points.map(lambda line: line[0]).reset_index(drop=True)
    ends = {
        f"{end}_{axis}": points[axis][row]
        for row, end in enumerate(("origin", "destination"))
        for axis in points
    }
    questions = {"an ETA by two ends": {"requests": [{"departure": departure} | ends], "level": 90}}
    matrix = {"100 by 100 matrix": lambda: predictor.matrix(data, points[:100], points[100:], departure)}
    return {"dueta": (predictor, questions)}, matrix


def cold(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def flags(question, folder):
    for name, value in question.items():
        yield f"--{name.replace('_', '-')}"
        if name == "requests":
            pd.DataFrame(value).to_csv(value := folder / "requests.csv", index=False)
        yield from [] if value is True else value if isinstance(value, list) else [value]


def ask(port, question):
    # Each level or rank is a new question, so the server can reuse no answer.
    fresh = {"level": 90 + next(FRESH) / 1e9} if "level" in question else {"top_k": 10 + next(FRESH) % 10}
    address = f"http://127.0.0.1:{port}/v1/models/city:ask"
    reply = urllib3.request("POST", address, body=json.dumps(question | fresh), timeout=60)
    if reply.status != 200:
        raise RuntimeError(reply.data)


def measure(task, folder, reading):
    file, saved, rows = folder / "data.parquet", folder / "city.kst", {}
    data = find_task(task).reader(file, **reading)
    models, others = globals()[task](data, folder)
    for model, (predictor, questions) in models.items():
        predictor.save(saved)
        with listening("-m", "keras_st", "serve", saved, "--data", file, "--port", "0") as (_, port):
            for name, question in questions.items():
                line = ["predict", saved, file, *flags(question, folder), "--out", folder / "answer.csv"]
                rows[f"{model}: {name}"] = {
                    "Python": seconds(lambda p=predictor, q=question: p.predict(data, **q), 3),
                    ":ask": seconds(lambda q=question, port=port: ask(port, q), 3),
                    "command": cold("-m", "keras_st", *line),
                }
    if task == "demand":
        line = ["forecast", file, "--shape", *reading["shape"], "--out", folder / "answer.csv"]
        rows["keras-st forecast"] = {"command": cold("-m", "keras_st", *line)}
        rows["import tensorflow"] = {"command": cold("-c", "import tensorflow")}
    return rows | {name: {"Python": seconds(work, 1)} for name, work in others.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["demand", "next_place", "travel_time"])
    parser.add_argument("--sizes", nargs="+", default=["small", "usual", "large"])
    asked = parser.parse_args()
    for task, size in itertools.product(asked.tasks, asked.sizes):
        with TemporaryDirectory() as name:
            times = apart(measure, task, Path(name), apart(write_city, task, size, Path(name)))
        print(f"{size}\n{pd.DataFrame(times).T.round(3).to_string(na_rep='')}", flush=True)
