import numpy as np

from keras_st.data.clock import DAY_MINUTES
from keras_st.models.baselines.demand.stid import TimeEmbedding
from tests.layers.checks import assert_round_trips


def test_times_and_days_pick_their_own_vectors():
    # 1 January 1970 was a Thursday, and here the next day is a holiday.
    minutes = np.int32([[30, DAY_MINUTES + 30, 4 * DAY_MINUTES + 1435]])
    layer = TimeEmbedding(1, holidays=[1])
    assert not np.any(layer(minutes))
    layer.set_weights([np.arange(len(table))[:, None] for table in layer.get_weights()])
    np.testing.assert_array_equal(layer(minutes)[0, :, 0], [[6, 3], [6, 7], [287, 0]])
    assert_round_trips(layer, minutes)
