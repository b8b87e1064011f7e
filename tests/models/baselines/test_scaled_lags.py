import numpy as np

from keras_st import zoo
from keras_st.data.demand.sample import sample_demand
from keras_st.layers.demand_features import region_scale
from keras_st.models.baselines.demand.scaled_lags import LagsAsFeatures, ScaledLags
from keras_st.tasks.job import Job
from tests.layers.checks import assert_round_trips


def test_unknown_and_untaught_lags_read_as_the_mean():
    demand = sample_demand(days=3, shape=(2, 2))
    profile = Job.split(
        zoo.find("last").resolve(given={"history": 2, "weeks": 1}), demand, validation=0
    ).profile
    inputs = {"counts": np.full((1, 1, 3, 4, 1), 50, np.float32), "observed": np.float32([[[1, 0, 1]]])}
    layer = ScaledLags.of(profile)
    last_week, unknown, known = np.asarray(layer(inputs))[0, 0] * region_scale(profile)
    np.testing.assert_allclose([last_week, unknown], [demand.counts.mean(0)] * 2, rtol=1e-5)
    np.testing.assert_allclose(known, 50, rtol=1e-5)
    assert_round_trips(layer, inputs)


def test_each_region_gets_its_own_chosen_lags():
    lags = np.arange(12, dtype=np.float32).reshape(1, 1, 3, 2, 2)
    np.testing.assert_array_equal(LagsAsFeatures([0, 2])(lags)[0, 0], [[0, 1, 8, 9], [2, 3, 10, 11]])
    assert_round_trips(LagsAsFeatures([0, 2]), lags)
    assert_round_trips(LagsAsFeatures(), lags)
