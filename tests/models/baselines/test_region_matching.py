import numpy as np
import pytest

from keras_st.data.clock import to_minutes
from keras_st.models.baselines.demand.regiontrans import MatchPenalty
from tests.layers.checks import assert_round_trips


def test_each_region_is_drawn_to_its_match_at_the_same_time_of_week():
    matches = np.arange(7.0)[:, None, None] * np.ones((1, 2, 1))
    layer = MatchPenalty.of(matches, np.tile([1.0, 0.5], (7, 1)), step_minutes=1440)
    ours, wednesday = np.array([[[[5], [4]]]], np.float32), to_minutes([["2024-03-06"]])
    layer(ours, ours, wednesday, training=True)
    assert float(layer.losses[0]) == pytest.approx((3**2 + 0.5 * 2**2) / 2)
    assert_round_trips(layer, ours, ours, wednesday)
