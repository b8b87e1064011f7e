"""The client against a stand-in for TF Serving's batching, which pads and limits as its source does."""

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.serving import client
from keras_st.serving.conventions import BATCHING
from tests.serving.papers import PAPERS

pytestmark = pytest.mark.xdist_group("serving")

LIMIT = 2


class Batched(kst.Client):
    """Each request shares a batch with a wider one, and is padded with its own first value."""

    widest = 0

    def _call(self, path, body=None):
        if not body or body["signature_name"] == "describe":
            return super()._call(path, body)
        specs, inputs = self._served.signatures[body["signature_name"]]["inputs"], {}
        for name, array in body["inputs"].items():
            assert len(array) <= LIMIT
            self.widest = max(self.widest, len(array))
            open_axes = [int(axis["size"]) < 0 for axis in specs[name]["tensor_shape"]["dim"][1:]]
            widths = [(0, 0), *((0, 3 * is_open) for is_open in open_axes)]
            inputs[name] = np.pad(array, widths, constant_values=array.flat[0])
        return super()._call(path, body | {"inputs": inputs})


@pytest.mark.parametrize("name", PAPERS)
def test_padding_and_a_limit_on_rows_change_no_answer(server, publish, exported, name, monkeypatch):
    paper = exported(name)
    parameters = (paper.folder / BATCHING).read_text()
    assert f"max_batch_size {{ value: {client.MAX_BATCH_ROWS} }}" in parameters
    assert "pad_variable_length_inputs: true" in parameters
    monkeypatch.setattr(client, "MAX_BATCH_ROWS", LIMIT)
    batched = Batched(server.url, publish(name, paper.folder))
    pd.testing.assert_frame_equal(paper.case.predict(batched), paper.prediction, rtol=1e-4, atol=1e-6)
    assert batched.widest


def test_replies_of_unequal_width_are_joined():
    joined = client._joined([np.array([["a"]]), np.array([["bb", "c"], ["d", "e"]])])
    assert joined.tolist() == [["a", ""], ["bb", "c"], ["d", "e"]]
