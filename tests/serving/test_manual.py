"""The requests that the manual shows for other languages, sent as they stand."""

import json
import re

import numpy as np
import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import keras_st as kst
from tests.serving.papers import ROOT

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
