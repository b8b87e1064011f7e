import numpy as np
import pytest

from keras_st.models.baselines.demand.metast import PatternMemory
from tests.layers.checks import assert_round_trips


def test_attention_is_drawn_to_the_cluster_until_the_memory_is_frozen():
    layer, states = PatternMemory.of(np.array([1]), 2, width=2), np.log([[[[1, 3]]]], dtype=np.float32)
    layer.build(states.shape)
    for weight in (layer.memory, layer.query, layer.kernel):
        weight.assign(np.eye(2))
    np.testing.assert_allclose(np.ravel(layer(states, training=True)), [0.25, 0.75], rtol=1e-6)
    assert float(layer.losses[0]) == pytest.approx(-1e-4 * np.log(0.75))
    layer.memory.trainable = False
    layer(states, training=True)
    assert not layer.losses
    assert_round_trips(layer, states)
