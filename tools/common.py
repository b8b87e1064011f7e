"""What the benchmarks share: the real data, its protocols, and a stopwatch."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import keras_st as kst

PAPERS = ("dmvst", "stdaan", "deepmove", "ctle", "dueta")
DEMAND_SETS = ("uber", "nyc_taxi", "nyc_bike", "dc_taxi", "dc_bike")
UBER = "large_uber_nyc_2014-04_05.parquet"
UBER_GRID = {"bounds": (-74.02, 40.68, -73.92, 40.82), "shape": (14, 10)}
# The file, the reader's options, and the start of the last seven days.
TRIP_SETS = {
    "uber": (UBER, UBER_GRID, "2014-05-25"),
    "uber_holidays": (UBER, UBER_GRID | {"holidays": "US"}, "2014-05-25"),
    "uber_wide": (UBER, {}, "2014-05-25"),
    "stations": ("large_capitalbikeshare_2021-01_02.parquet", {"regions": "stations"}, "2021-02-22"),
}


def data_folder():
    folder = Path(os.environ.get("KERAS_ST_DATA", Path(__file__).resolve().parents[2] / "shared"))
    if not folder.is_dir():
        sys.exit("Skipped: this benchmark needs the real data. Set KERAS_ST_DATA to its folder.")
    return folder


def jonas(name):
    """One of the JONAS grids, such as "nyc_taxi", up to the blizzard."""
    with np.load(data_folder() / f"grid/jonas_{name}.npz") as file:
        demand = kst.Demand.from_array(file["values"], str(file["start"]), f"{file['step_minutes']}min")
    return demand.until("2016-01-22")


def demand_set(name, rehearse=False):
    """A data set and the time from which it is scored.

    With `rehearse`, the test days are cut off and as many days before them are scored in their
    place. Settings are chosen on those.
    """
    if name in TRIP_SETS:
        file, options, test = TRIP_SETS[name]
        demand = kst.read_demand(data_folder() / "trips" / file, **options)
        rehearsal = pd.Timestamp(test) - pd.Timedelta(days=7)
    else:
        demand, test, rehearsal = jonas(name), "2016-01-12", "2016-01-02"
    return (demand.until(test), rehearsal) if rehearse else (demand, test)


def seconds(work, repeats=5):
    """The median time of `work()`, after one call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def epoch_seconds(fit, epochs=3):
    """The median time of an epoch after the first, which traces. `fit` takes `epochs` and `callbacks`."""
    from keras_st.backend import keras

    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    fit(epochs=epochs, callbacks=[clock])
    return float(np.median(np.diff(ends[:epochs])))


def apart(function, *arguments):
    """Call `function` in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def listening(*command):
    """A server's process and port. It must print `Listening on http://127.0.0.1:PORT`."""
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Listening"))
            yield process, int(line.split()[2].rsplit(":", 1)[1])
        finally:
            process.terminate()
