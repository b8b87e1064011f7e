"""`:ask` over loopback: its latency alone, and 32 clients through swaps of the model.

Demand is the Uber trips by hour on 250 cells, and ETAs are between the ends of San Francisco's trips.
"""

import argparse
import functools
import http.client
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import UBER, UBER_GRID, data_folder, listening
from road_sets import road_set, trip_records

import keras_st as kst

CLIENTS, SWAPS = 32, 3
SENT = itertools.count()


def demand_work(model, folder):
    """The predictor, the server's data, and by the name of their row, functions that give the nth body."""
    trips = data_folder() / "trips" / UBER
    demand = kst.read_demand(trips, step="1h", bounds=UBER_GRID["bounds"], shape=(25, 10))
    predictor = kst.fit(model, demand, epochs=1, epoch_targets=20_000, verbose=0)
    # Each level is a new question, so the server can reuse no answer.
    bodies = {"a new day": lambda n: {"horizon": "24h", "level": 90 + n / 1e9}}
    return predictor, trips, bodies | {"the same day": lambda n: {"horizon": "24h", "level": 90}}


def eta_work(model, folder):
    routes, _, since = road_set("sf_taxi")
    predictor = kst.fit(model, routes.until(since), epochs=1, epoch_targets=50_000, verbose=0)
    (later := routes.since(since)).traversals.to_parquet(folder / "traffic.parquet")
    trips = trip_records(later).sample(500, random_state=0).filter(regex="departure|origin|destination")
    bodies = [{"requests": [trip]} for trip in json.loads(trips.to_json(orient="records", date_format="iso"))]
    return predictor, folder / "traffic.parquet", {"an ETA": lambda n: bodies[n % len(bodies)]}


def latencies(port, bodies, seconds):
    """Milliseconds for each request that one client sends in that time; NaN where it failed."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port, timeout=60), []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        connection.request("POST", "/v1/models/city:ask", json.dumps(bodies(next(SENT))))
        response = connection.getresponse()
        response.read()
        times.append(1e3 * (time.perf_counter() - start) if response.status == 200 else np.nan)
    return times


def measure(port, bodies, swap, seconds):
    alone = latencies(port, bodies, seconds / 4)[1:]
    with ThreadPoolExecutor(CLIENTS) as threads:
        clients = [threads.submit(latencies, port, bodies, seconds) for _ in range(CLIENTS)]
        for _ in range(SWAPS):
            swap()
            time.sleep(seconds / SWAPS)
    loaded = np.concatenate([client.result() for client in clients])
    return {
        "alone ms": np.median(alone),
        "loaded ms": np.nanmedian(loaded),
        "loaded p99 ms": np.nanpercentile(loaded, 99),
        "requests/s": len(loaded) / seconds,
        "failed": np.isnan(loaded).sum() + np.isnan(alone).sum(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["anycity", "dmvst", "dueta"])
    parser.add_argument("--seconds", type=float, default=12, help="how long the 32 clients ask")
    asked, rows, tasks = parser.parse_args(), {}, kst.list_models().set_index("name")["task"]
    for model in asked.models:
        with TemporaryDirectory() as name:
            work = demand_work if tasks[model] == "demand" else eta_work
            predictor, data, questions = work(model, Path(name))
            (swap := functools.partial(predictor.save, saved := Path(name, "city.kst")))()
            with listening("-m", "keras_st", "serve", saved, "--data", data, "--port", "0") as (_, port):
                for question, bodies in questions.items():
                    rows[model, question] = measure(port, bodies, swap, asked.seconds)
    print(pd.DataFrame(rows).T.round(1).to_string())
