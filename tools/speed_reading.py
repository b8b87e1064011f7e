"""Time and peak memory from a synthetic trip CSV to a grid: `read_demand` beside pandas.

Each reader runs in a process of its own, and the three must count the same trips.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

BOUNDS = WEST, SOUTH, EAST, NORTH = (-74.02, 40.68, -73.92, 40.82)
SHAPE = ROWS, COLS = (14, 10)
START, STEP, STEPS = pd.Timestamp("2014-04-01"), pd.Timedelta("30min"), 61 * 48


def generate(path, rows):
    """Uniform trips in no order. No point lies on a cell's edge, where rounding could differ."""
    import duckdb

    duckdb.execute(
        f"""COPY (SELECT TIMESTAMP '{START}' + to_seconds(hash(i) % {STEPS * 1800}) AS pickup_time,
            round({SOUTH} + (hash(i, 1) % 14000 + 0.5) / 1e5, 6) AS pickup_latitude,
            round({WEST} + (hash(i, 2) % 10000 + 0.5) / 1e5, 6) AS pickup_longitude,
            'B0' || (2500 + i % 5) AS base FROM range({rows}) t(i)) TO $path (HEADER)""",
        {"path": str(path)},
    )


def with_pandas(path):
    names = ["pickup_time", "pickup_latitude", "pickup_longitude"]
    trips = pd.read_csv(path, usecols=names, parse_dates=["pickup_time"], date_format="ISO8601")
    trips = trips[
        trips["pickup_latitude"].between(SOUTH, NORTH) & trips["pickup_longitude"].between(WEST, EAST)
    ]
    step = (trips["pickup_time"] - START) // STEP
    row = ((trips["pickup_latitude"] - SOUTH) * ROWS / (NORTH - SOUTH)).astype(int)
    col = ((trips["pickup_longitude"] - WEST) * COLS / (EAST - WEST)).astype(int)
    return np.bincount((step * ROWS + row) * COLS + col, minlength=STEPS * ROWS * COLS)


def measure(path, options):
    if options is None:
        read = with_pandas
    else:
        from keras_st import read_demand

        def read(path):
            return read_demand(path, **options).counts.ravel()

    start, cpu = time.perf_counter(), time.process_time()
    counts = read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return time.perf_counter() - start, time.process_time() - cpu, peak, counts


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000_000)
    parser.add_argument("--no-pandas", action="store_true", help="it needs about 0.1 GB per million rows")
    asked = parser.parse_args()
    readers = {} if asked.no_pandas else {"pandas": None}
    readers |= {"read_demand, grid given": {"bounds": BOUNDS, "shape": SHAPE}, "read_demand, defaults": {}}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trips.csv")
        apart(generate, path, asked.rows)
        print(f"{asked.rows:,} synthetic rows, {path.stat().st_size / 1e9:.2f} GB")
        results = {name: apart(measure, path, options) for name, options in readers.items()}
    peer = results.get("pandas")
    for name, (seconds, cpu, peak, counts) in results.items():
        assert counts.sum(dtype=np.int64) == asked.rows, f"{name} lost trips"
        ratios = f"  {peer[0] / seconds:.1f}x the speed, {peak / peer[2]:.2f} of the memory" if peer else ""
        print(f"{name:24} {seconds:6.2f} s ({cpu:6.2f} s CPU) {peak:5.2f} GB{ratios}")
    if peer:
        np.testing.assert_array_equal(results["read_demand, grid given"][3], peer[3])


if __name__ == "__main__":
    main()
