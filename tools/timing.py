"""Seconds and peak memory of every feature of every paper, on synthetic cities of three sizes.

Each paper and size runs in a process of its own. A fit is one epoch, tracing and calibration included.
"""

import argparse
import os
import resource
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from common import PAPERS, apart, listening, seconds

import keras_st as kst
from keras_st import zoo
from keras_st.inputs.batches import Batches
from keras_st.tasks.task import find_task

SIZES = {
    "demand": {"small": (14, (4, 4)), "usual": (35, (12, 12)), "large": (35, (38, 38))},
    "next_place": {"small": (30, 14, 100), "usual": (400, 56, 2_000), "large": (4_000, 56, 20_000)},
    "travel_time": {"small": (4, 300, 6), "usual": (7, 4_000, 25), "large": (7, 40_000, 80)},
}


def write_city(task, size, folder):
    """Write the city's files, and return the reader's further arguments."""
    sizes = SIZES[task][size]
    if task == "demand":
        kst.datasets.sample_trips(*sizes, seed=7).to_parquet(folder / "data.parquet")
        return {"shape": sizes[1]}
    if task == "next_place":
        kst.datasets.sample_visits(*sizes, seed=7).frame.to_parquet(folder / "data.parquet")
        return {}
    routes = kst.datasets.sample_routes(*sizes, seed=7)
    routes.traversals.to_parquet(folder / "data.parquet")
    routes.links.to_parquet(folder / "links.parquet")
    last = routes.traversals[routes.traversals["trip"] == routes.trips["trip"].iloc[-1]]
    request = {"departure": last["enter_time"].iloc[0], "links": last["link"].tolist()}
    pd.DataFrame([request]).to_parquet(folder / "requests.parquet")
    return {"links": str(folder / "links.parquet")}


@contextmanager
def cutting_share(times):
    """Yields a fit's callback, and records the CPU time of cutting a batch as a share of a step's time."""
    from keras_st.backend import keras

    get, cuts, ends = Batches.get, [], []

    def timed_get(*arguments):
        start = time.thread_time()
        batch = get(*arguments)
        cuts.append(time.thread_time() - start)
        return batch

    def mark(batch, logs=None):
        ends.append(time.perf_counter())

    with mock.patch.object(Batches, "get", timed_get):
        yield keras.callbacks.LambdaCallback(on_train_batch_end=mark)
    times["cut %"] = float(100 * np.median(cuts) / np.median(np.diff(ends)))


def through_python(paper, folder, reading):
    import keras_st.backend  # noqa: F401  (timing_questions.py times the start-up)

    times, task = {}, zoo.find(paper).task

    def timed(name, work):
        start = time.perf_counter()
        result = work()
        times[name] = time.perf_counter() - start
        return result

    reader = find_task(task).reader
    data = timed("read", lambda: reader(folder / "data.parquet", **reading))
    since = data.period[1].round("D") - pd.Timedelta(days=1)
    options = {"source": kst.datasets.sample_demand(days=12)} if paper == "stdaan" else {}
    with cutting_share(times) as clock:
        options |= {"epochs": 1, "verbose": 0, "callbacks": [clock]}
        predictor = timed("fit", lambda: kst.fit(paper, data.until(since), **options))
    timed("evaluate", lambda: predictor.evaluate(data, since))
    timed("save", lambda: predictor.save(folder / "model.kst"))
    timed("load", lambda: kst.load(folder / "model.kst"))
    timed("export", lambda: predictor.export(folder / "served" / paper))

    one = [data]
    if task == "next_place":
        one = [data.of(data.frame["user"].iloc[0])]
    elif task == "travel_time":
        one = [data, pd.read_parquet(folder / "requests.parquet")]
    times["predict ms"] = 1000 * seconds(lambda: predictor.predict(*one), 15)
    with listening("-m", "keras_st", "serve", str(folder / "served"), "--port", "0") as (_, port):
        client = kst.Client(f"http://127.0.0.1:{port}", paper)
        times["client ms"] = 1000 * seconds(lambda: client.predict(*one), 15)
    return times | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", nargs="+", default=PAPERS)
    parser.add_argument("--sizes", nargs="+", default=["small", "usual", "large"])
    asked, rows = parser.parse_args(), {}
    for paper in asked.papers:
        for size in asked.sizes:
            with TemporaryDirectory() as name:
                reading = apart(write_city, zoo.find(paper).task, size, folder := Path(name))
                rows[paper, size] = apart(through_python, paper, folder, reading)
            print(
                paper,
                size,
                {key: round(value, 2) for key, value in rows[paper, size].items()},
                file=sys.stderr,
            )
    print(f"{os.cpu_count()} cores\n{pd.DataFrame(rows).T.round(2).to_string()}")
