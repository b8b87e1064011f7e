import numpy as np

from keras_st.models.baselines.demand.flat_features import LatestFrames
from tests.layers.checks import assert_round_trips


def test_each_target_gets_the_frames_before_it():
    frames = np.arange(5, dtype=np.float32).reshape(1, 5, 1, 1)
    np.testing.assert_array_equal(LatestFrames(3, 2)(frames)[0, :, 0], [[2, 1], [3, 2], [4, 3]])
    np.testing.assert_array_equal(LatestFrames(1, 3)(frames), frames)
    assert_round_trips(LatestFrames(3, 2), frames)
