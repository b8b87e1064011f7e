from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import keras_st as kst
from keras_st.backend import keras
from keras_st.serving import saved_model
from keras_st.serving.conventions import WARMUP
from keras_st.serving.protocol import HTTPError
from keras_st.serving.servable import Servable
from keras_st.tasks import request_checks as checks
from keras_st.tasks.keras_estimator import KerasEstimator

pytestmark = pytest.mark.xdist_group("serving")


@pytest.fixture(scope="module")
def dmvst(exported):
    return exported("dmvst")


def around(predictor, layer):
    """`predictor`, with a network that puts each region's history through `layer`."""
    _, _, lags, regions, channels = (counts := predictor.model.input["counts"]).shape
    histories = keras.ops.reshape(keras.ops.moveaxis(counts, 2, 3), (-1, lags, channels))
    forecast = keras.ops.reshape(keras.layers.Dense(channels)(layer(histories)), (-1, 1, regions, channels))
    return replace(predictor, estimator=KerasEstimator(keras.Model({"counts": counts}, forecast)))


def test_versions_count_up_and_a_failed_export_leaves_nothing(dmvst, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("9", "10", "notes"):
        (tmp_path / "city" / name).mkdir(parents=True)
    predictor = around(dmvst.predictor, keras.layers.Flatten())
    assert predictor.export("~/city") == tmp_path / "city/11"
    with pytest.raises(kst.InputError, match="one version of a model"):
        predictor.export("~/city/11")
    monkeypatch.setattr(saved_model, "_body", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        predictor.export("~/city")
    assert {path.name for path in (tmp_path / "city").iterdir()} == {"9", "10", "11", "notes"}


def test_a_visible_gpu_leaves_no_cudnn_in_the_export(dmvst, tmp_path, monkeypatch):
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    predictor = around(dmvst.predictor, layer := keras.layers.GRU(2))
    with pytest.raises(kst.InputError, match="CudnnRNN"):
        saved_model.write_version(predictor, tmp_path / "unguarded")
    assert b"CudnnRNN" not in (predictor.export(tmp_path) / "saved_model.pb").read_bytes()
    assert layer.use_cudnn == "auto"


def test_every_signature_is_warmed_up(dmvst):
    records = tf.data.TFRecordDataset(str(dmvst.folder / WARMUP)).as_numpy_iterator()
    request, describe = (PredictionLog.FromString(record).predict_log.request for record in records)
    assert [each.model_spec.signature_name for each in (request, describe)] == ["serving_default", "describe"]
    assert {
        name: tf.make_ndarray(tensor).tolist() for name, tensor in request.inputs.items()
    } == dmvst.example["inputs"]


def test_unobserved_counts_are_ignored_and_extreme_ones_refused(dmvst):
    servable, (_, request, _) = Servable(dmvst.folder), dmvst.exchanges[0]
    unobserved = request | {"observed": np.zeros_like(request["observed"])}
    first, second = (
        servable.run("serving_default", unobserved | {"counts": request["counts"] * scale})
        for scale in (0, 5)
    )
    np.testing.assert_array_equal(first["forecast"], second["forecast"])
    with pytest.raises(HTTPError, match="too extreme"):
        servable.run("serving_default", request | {"counts": np.full_like(request["counts"], 3e38)})


def test_a_vocabulary_maps_ids_both_ways():
    vocabulary, ids = checks.Vocabulary(["a", 7, "é"], first=1), tf.constant([["é", "7", "b"]])
    assert vocabulary.find(ids, unknown=0).numpy().tolist() == [[3, 2, 0]]
    assert vocabulary.require("links", ids, [[True, True, False]]).numpy().tolist() == [[3, 2, 0]]
    assert vocabulary.ids(tf.constant([3, 1, 0])).numpy().tolist() == ["é".encode(), b"a", b""]
    with pytest.raises(tf.errors.InvalidArgumentError, match="links holds the id b,"):
        vocabulary.require("links", ids)
