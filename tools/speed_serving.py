"""The embedded server over loopback: latency, throughput against a plain Flask app, and a soak.

A paper's name fits it briefly on real data and times a real request. A `.kst` file is timed on its
export's example request.
"""

import argparse
import gc
import http.client
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import pandas as pd
from accuracy_transfer import hourly
from common import PAPERS, demand_set, listening
from road_sets import road_set
from visit_sets import visit_set

import keras_st as kst
from keras_st.serving.conventions import EXAMPLE

SHORT = {"epochs": 1, "epoch_targets": 5_000, "validation": 0, "verbose": 0}
CLIENTS, SOAK_CLIENTS = 8, 32


def real_work(name):
    """The data to fit on, further options, and the arguments of a `predict`."""
    if name == "dmvst":
        demand, since = demand_set("uber")
        return demand.until(since), {}, [demand]
    if name == "stdaan":
        source, target = hourly("nyc_bike").until("2016-01-12"), hourly("dc_bike").since("2016-01-09")
        return target.until("2016-01-12"), {"source": source}, [target]
    if name == "dueta":
        routes, _, since = road_set("sf_taxi")
        later = routes.since(since).until(pd.Timestamp(since) + pd.Timedelta(hours=18))
        trips = later.trips.tail(9).set_index("trip")
        trips["links"] = later.traversals.groupby("trip")["link"].agg(list)
        return routes.until(since), {}, [routes, trips[["departure", "links", "driver"]]]
    visits, _, since, _ = visit_set("nyc" if name == "deepmove" else "hangzhou")
    return visits.until(since), {}, [visits]


def prepare(model, kept, served):
    """Export `model`, and return its name, its `.kst` file, a request's body, and a `predict`'s arguments."""
    if model not in PAPERS:
        name = Path(model).stem
        return name, model, (kst.load(model).export(served / name) / EXAMPLE).read_bytes(), None
    data, options, arguments = real_work(model)
    if not (saved := kept / f"{model}.kst").exists():
        kst.fit(model, data, **SHORT, **options).save(saved)
    predictor, asked = kst.load(saved), []
    predictor.export(served / model)

    def record(request, signature):
        # The others only look up what a travel-time request needs.
        if signature not in ("neighbours", "usual"):
            asked.append((request, signature))
        return predictor.run_local(request, signature)

    replace(predictor, server=record).predict(*arguments)
    request, signature = asked[len(asked) // 2]
    inputs = {key: array[:1].tolist() for key, array in request.items()}
    return model, saved, json.dumps({"signature_name": signature, "inputs": inputs}).encode(), arguments


def plain_server(files):
    """What people write by hand: Flask around `model.predict`."""
    import logging

    import flask
    from werkzeug.serving import make_server

    from keras_st.tasks.keras_estimator import KerasEstimator

    class Plain(KerasEstimator):
        def __call__(self, inputs):
            return self.model.predict({key: inputs[key] for key in self.model.input}, verbose=0)

    app, loaded = flask.Flask("plain"), {Path(file).stem: kst.load(file) for file in files}
    predictors = {name: replace(each, estimator=Plain(each.model)) for name, each in loaded.items()}

    @app.post("/v1/models/<name>:predict")
    def predict(name):
        body = flask.request.get_json(force=True)
        request = {key: np.array(values) for key, values in body["inputs"].items()}
        reply = predictors[name].run_local(request, body.get("signature_name", "serving_default"))
        return {"outputs": {key: array.tolist() for key, array in reply.items()}}

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    print(f"Listening on http://127.0.0.1:{server.port}", file=sys.stderr, flush=True)
    server.serve_forever()


def poster(port, name, body):
    """A function that sends the request on a connection of its own, and says whether it was answered."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def post():
        connection.request("POST", f"/v1/models/{name}:predict", body)
        response = connection.getresponse()
        return bool(response.read()) and response.status == 200

    return post


def timed(work):
    start = time.perf_counter()
    assert work()
    return (time.perf_counter() - start) * 1e3


def bare_call(folder, body):
    """Decoding with orjson, and the signature's call on arrays that are made beforehand."""
    from keras_st.serving.protocol import Request
    from keras_st.serving.servable import Servable

    servable, request = Servable(folder), Request.parse(body)
    arrays = request.tensors(servable.dtypes[request.signature])
    return lambda: orjson.loads(body) and servable.run(request.signature, arrays)


def load(port, requests, clients, seconds):
    """Whether each request was answered, from `clients` that each ask one model for `seconds`."""
    deadline = time.perf_counter() + seconds

    def client(index):
        post, outcomes = poster(port, *requests[index % len(requests)]), []
        while time.perf_counter() < deadline and len(outcomes) < 1_000_000:
            outcomes.append(post())
        return outcomes

    with ThreadPoolExecutor(clients) as threads:
        return np.concatenate(list(threads.map(client, range(clients))))


def rate(port, name, body, seconds=1.5):
    assert poster(port, name, body)()
    start = time.perf_counter()
    outcomes = load(port, [(name, body)], CLIENTS, seconds)
    assert outcomes.all()
    return len(outcomes) / (time.perf_counter() - start)


def client_error(port, name, saved, arguments):
    """The largest relative difference between the client's numbers and the predictor's."""
    found, expected = (
        each.predict(*arguments).select_dtypes("float")
        for each in (kst.Client(f"127.0.0.1:{port}", name), kst.load(saved))
    )
    return f"{((found - expected).abs() / expected.abs()).max().max():.0e}"


def compare(port, served, models):
    rows = {}
    # Collections would slow the bare call, and so flatter the server.
    gc.disable()
    with listening(__file__, "--plain", *(str(saved) for _, saved, _, _ in models)) as (_, plain_port):
        for name, saved, body, arguments in models:
            works = bare_call(served / name / "1", body), poster(port, name, body)
            times = np.array([[timed(work) for work in works] for _ in range(220)])[20:]
            (bare, ours), rates = np.median(times, 0), [rate(each, name, body) for each in (port, plain_port)]
            rows[name] = {
                "request kB": len(body) / 1e3,
                "bare ms": bare,
                "server ms": ours,
                "added ms": ours - bare,
                "p99 ms": np.percentile(times[:, 1], 99),
                "requests/s": rates[0],
                "Flask requests/s": rates[1],
                "ratio": rates[0] / rates[1],
                "client error": arguments and client_error(port, name, saved, arguments),
            }
    print(pd.DataFrame.from_dict(rows, "index").round(2).to_string())


def soak(process, port, served, models, seconds):
    """Each model gets a new version in each of six equal spells but the first."""
    requests, memory = [(name, body) for name, _, body, _ in models], []
    with ThreadPoolExecutor(1) as background:
        outcomes = background.submit(load, port, requests, SOAK_CLIENTS, seconds)
        for spell in range(1, 7):
            for name, _ in requests if spell > 1 else ():
                shutil.copytree(served / name / "1", served / "draft").rename(served / name / str(spell))
            time.sleep(seconds / 6)
            memory.append(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) // 1024)
    serving = [kst.Client(f"127.0.0.1:{port}", name)._newest() for name, _ in requests]
    answered = outcomes.result()
    print(f"{SOAK_CLIENTS} clients for {seconds:g} s: {len(answered):,} requests, {(~answered).sum()} failed")
    print(f"Versions went from 1 to {serving}. Memory after each sixth, in MiB: {memory}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=PAPERS, help="papers' names or .kst files")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the short fits for the next run")
    parser.add_argument("--soak", type=float, metavar="SECONDS", help="hold 32 clients through version swaps")
    parser.add_argument("--plain", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain:
        plain_server(arguments.models)
    with TemporaryDirectory() as scratch:
        served = Path(scratch, "served")
        models = [prepare(model, arguments.keep or Path(scratch), served) for model in arguments.models]
        with listening("-m", "keras_st", "serve", str(served), "--port", "0") as (process, port):
            if arguments.soak:
                soak(process, port, served, models, arguments.soak)
            else:
                compare(port, served, models)


if __name__ == "__main__":
    main()
