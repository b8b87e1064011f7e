"""The requests that the manual shows for other languages, sent as they stand."""

import json
import os
import re
import shlex
import subprocess

import numpy as np
import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import keras_st as kst
from keras_st.datasets import sample_routes, sample_trips, sample_visits
from tests.serving.papers import ROOT
from tests.serving.running import serving

pytestmark = pytest.mark.xdist_group("serving")

PAGE = (ROOT / "docs/serving.md").read_text()
REQUESTS = dict(re.findall(r'^```json title="(.+?)"\n(.*?)^```', PAGE, re.DOTALL | re.MULTILINE))


def send(server, name, title):
    status, reply = server.call(f"{name}:predict", REQUESTS[title].encode())
    assert status == 200, reply
    return reply["predictions"][0]


def test_demand(server, publish, tmp_path):
    values = np.random.default_rng(0).poisson(10, (96, 1, 3))
    values[-2:, 0] = [[12, 0, 7], [15, 1, 9]]
    demand = kst.Demand.from_array(values, "2024-03-17 09:00")
    predictor = kst.fit("stid", demand, history=2, epochs=1, epoch_targets=200, validation=0, verbose=0)
    name = publish("manual", predictor.export(tmp_path))
    assert json.loads(send(server, name, "describe"))["schema"]["lags"] == [2, 1]
    np.testing.assert_allclose(
        np.ravel(send(server, name, "demand")), predictor.predict(demand)["forecast"], rtol=1e-4
    )


def test_next_place(server, publish, exported):
    reply = send(server, publish("deepmove", exported("deepmove").folder), "next place")
    assert "office-017" in reply["places"]
    assert reply["probabilities"] == sorted(reply["probabilities"], reverse=True)
    assert sum(reply["probabilities"]) == pytest.approx(1, abs=1e-4)


def test_travel_time(server, publish, exported):
    name = publish("dueta", exported("dueta").folder)
    assert {"9", "45"} <= set(send(server, name, "neighbours")["traffic_links"])
    reply = send(server, name, "travel time")
    assert reply["seconds"] == pytest.approx(sum(reply["link_seconds"]), rel=1e-5)
    assert 0 < reply["live_share"] < 1


def test_tf_serving_can_read_the_model_config():
    config = text_format.Parse((ROOT / "saved_models/models.config").read_text(), ModelServerConfig())
    assert {model.base_path.removesuffix(model.name) for model in config.model_config_list.config} == {
        "/models/"
    }


def shell(title):
    return re.search(rf'^```sh title="{title}"\n(.*?)^```', PAGE, re.DOTALL | re.MULTILINE)[1].splitlines()


def test_the_three_curl_lines(tmp_path):
    trips, visits, routes = (
        sample_trips(days=9, shape=(2, 2)),
        sample_visits(3, 7, 20),
        sample_routes(2, 100, 4),
    )
    (tmp_path / "trips").mkdir()
    trips.to_csv(tmp_path / "trips/march.csv", index=False)
    visits.frame.to_csv(tmp_path / "visits.csv", index=False)
    routes.traversals.to_csv(tmp_path / "traffic.csv", index=False)
    kst.fit("ha", kst.read_demand(trips, shape=(2, 2))).save(tmp_path / "nyc.kst")
    kst.fit("user_markov", visits).save(tmp_path / "places.kst")
    kst.fit("avg", routes).save(tmp_path / "eta.kst")
    with serving(tmp_path, *shlex.split(*shell("serve"))[2:]) as server:
        # The lines stay as they are written, and curl is told where that address is today.
        (tmp_path / ".curlrc").write_text(
            f"connect-to = localhost:8501:{server.url[7:]}\nnoproxy = *\nsilent\n"
        )
        environment = os.environ | {"CURL_HOME": str(tmp_path)}
        replies = [
            json.loads(subprocess.check_output(line, shell=True, env=environment)) for line in shell("ask")
        ]
    assert [reply.get("error") for reply in replies] == [None] * 3
    day, places, [eta] = (reply["rows"] for reply in replies)
    assert len({row["time"] for row in day}) == 48
    assert [(row["user"], row["rank"]) for row in places] == [("user-001", rank) for rank in (1, 2, 3)]
    assert 30 < eta["seconds"] < 3_000
