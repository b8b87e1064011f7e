"""Time and peak memory from a synthetic trip CSV to a grid: `read_demand` beside pandas.

Each reader runs in a process of its own, and all must count the same trips.
"""

import argparse
import resource
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from common import apart

import keras_st as kst

BOUNDS = WEST, SOUTH, EAST, NORTH = (-74.02, 40.68, -73.92, 40.82)
SHAPE = ROWS, COLS = (14, 10)
START, STEP, STEPS = pd.Timestamp("2014-04-01"), pd.Timedelta("30min"), 61 * 48


def generate(path, rows):
    """Uniform trips in no order. No point lies on a cell's edge, where rounding could differ."""
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(
        f"""COPY (SELECT TIMESTAMP '{START}' + to_seconds(hash(i) % {STEPS * 1800}) AS pickup_time,
            round({SOUTH} + (hash(i, 1) % 14000 + 0.5) / 1e5, 6) AS pickup_latitude,
            round({WEST} + (hash(i, 2) % 10000 + 0.5) / 1e5, 6) AS pickup_longitude,
            'B0' || (2500 + i % 5) AS base FROM range({rows}) t(i)) TO $path (HEADER)""",
        {"path": str(path)},
    )


def plain_pandas(path):
    """As it is usually written."""
    trips = pd.read_csv(path, parse_dates=["pickup_time"])
    counts = trips.groupby(list(steps_and_cells(trips))).size()
    return counts.reindex(
        pd.MultiIndex.from_product(map(range, (STEPS, ROWS, COLS))), fill_value=0
    ).to_numpy()


def tuned_pandas(path):
    """Only the needed columns, a stated time format, and `bincount` in place of `groupby`."""
    names = ["pickup_time", "pickup_latitude", "pickup_longitude"]
    trips = pd.read_csv(path, usecols=names, parse_dates=["pickup_time"], date_format="ISO8601")
    step, row, col = steps_and_cells(trips)
    return np.bincount((step * ROWS + row) * COLS + col, minlength=STEPS * ROWS * COLS)


def steps_and_cells(trips):
    trips = trips[
        trips["pickup_latitude"].between(SOUTH, NORTH) & trips["pickup_longitude"].between(WEST, EAST)
    ]
    step = (trips["pickup_time"] - START) // STEP
    row = ((trips["pickup_latitude"] - SOUTH) * ROWS / (NORTH - SOUTH)).astype(int)
    col = ((trips["pickup_longitude"] - WEST) * COLS / (EAST - WEST)).astype(int)
    return step, row, col


def grid_given(path):
    return kst.read_demand(path, bounds=BOUNDS, shape=SHAPE).counts.ravel()


def defaults(path):
    return kst.read_demand(path).counts.ravel()


PEERS = {plain_pandas: "pandas, plain", tuned_pandas: "pandas, tuned"}
OURS = {grid_given: "read_demand, grid given", defaults: "read_demand, defaults"}


def measure(read, path):
    if read in OURS:
        import_module("keras_st.data.demand.reader")  # Neither side is timed for its imports.
    start, cpu = time.perf_counter(), time.process_time()
    counts = read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return time.perf_counter() - start, time.process_time() - cpu, peak, counts


def other_forms(path):
    """The same trips as people also store them, each with the CPU time that reading it takes."""
    import duckdb

    folder = path.parent
    (folder / "operators").mkdir()
    trips = duckdb.read_csv(str(path))
    trips.to_csv(str(folder / "trips.csv.gz"))
    duckdb.execute("COPY trips TO $path", {"path": str(folder / "trips.jsonl")})
    for name, rows in (("a", "base < 'B02502'"), ("b", "base >= 'B02502'")):
        trips.filter(rows).to_csv(str(folder / f"operators/{name}.csv"))
    demand = kst.read_demand(path, bounds=BOUNDS, shape=SHAPE)
    pd.DataFrame(demand.counts[..., 0], demand.times).add_prefix("cell ").to_csv(folder / "wide.csv")
    for name in ("trips.csv", "trips.csv.gz", "operators", "trips.jsonl", "wide.csv"):
        start = time.process_time()
        total = kst.read_demand(folder / name).counts.sum(dtype=np.int64)
        print(f"{name:24} {time.process_time() - start:6.2f} s CPU")
        assert total == demand.counts.sum(dtype=np.int64), f"{name} lost trips"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000_000)
    parser.add_argument("--no-pandas", action="store_true", help="it needs over 0.1 GB per million rows")
    parser.add_argument("--forms", action="store_true", help="time other forms of the file instead")
    asked = parser.parse_args()
    readers = OURS if asked.no_pandas else PEERS | OURS
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trips.csv")
        apart(generate, path, asked.rows)
        print(f"{asked.rows:,} synthetic rows, {path.stat().st_size / 1e9:.2f} GB")
        if asked.forms:
            other_forms(path)
            return
        results = {read: apart(measure, read, path) for read in readers}
    for read, (seconds, cpu, peak, counts) in results.items():
        assert counts.sum(dtype=np.int64) == asked.rows, f"{readers[read]} lost trips"
        print(f"{readers[read]:24} {seconds:6.2f} s ({cpu:6.2f} s CPU) {peak:5.2f} GB")
        for peer in PEERS if read in OURS and not asked.no_pandas else []:
            peer_seconds, _, peer_peak, peer_counts = results[peer]
            np.testing.assert_array_equal(results[grid_given][3], peer_counts)
            speed, memory = peer_seconds / seconds, peak / peer_peak
            print(f"  against {PEERS[peer]}: {speed:.1f}x the speed, {memory:.2f} of the memory")


if __name__ == "__main__":
    main()
