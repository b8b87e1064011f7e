import numpy as np
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.backend import keras
from keras_st.data.demand.sample import sample_demand
from keras_st.models.baselines.demand.flat_features import flat_features
from keras_st.models.baselines.demand.rows import RowMaker
from keras_st.tasks.job import Job
from tests.tasks.stored.cases import station_demand


def job_for(demand, preset="default", **options):
    return Job.split(zoo.find("ols").resolve(preset, options), demand, validation=0)


def test_each_target_of_small_data_is_one_row():
    demand = sample_demand(days=2, shape=(2, 2))
    job = job_for(demand)
    rows = RowMaker.of(job).training(job)
    in_time = np.lexsort(rows.clock.T)
    np.testing.assert_array_equal(rows.actual[in_time].ravel(), demand.counts[8:].ravel())


def test_epoch_targets_caps_the_rows_and_they_still_cover_the_week():
    job = job_for(sample_demand(days=14, shape=(10, 10)), epoch_targets=3_000)
    rows = RowMaker.of(job).training(job)
    assert 2_000 < len(rows.actual) < 3_300
    assert len(np.unique(rows.clock[:, 1])) == 7


def test_the_base_is_typical_demand():
    levels = np.array([[0, 3], [40, 500]])
    job = job_for(kst.Demand.from_array(np.tile(levels, (96, 1, 1)), "2024-03-04"))
    rows = RowMaker.of(job).training(job)
    np.testing.assert_allclose(rows.base, rows.actual, rtol=1e-4, atol=1e-4)


def test_the_papers_weights_are_one_plus_gamma_over_the_squared_label():
    demand = sample_demand(days=2, shape=(3, 3))
    job = job_for(demand, "paper")
    rows = RowMaker.of(job).training(job)
    assert rows.actual.min() >= 10
    expected = 1 + demand.counts.mean() ** 2 / rows.actual**2
    np.testing.assert_allclose(rows.weights(job, "relative"), expected / expected.mean(), rtol=1e-4)


def test_a_min_label_that_nothing_reaches_is_refused():
    with pytest.raises(kst.InputError, match="min_label=9999"):
        kst.fit("ols", sample_demand(days=2, shape=(2, 2)), min_label=9999)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_rows_are_those_that_the_mlp_reads(preset):
    job = job_for(station_demand(), preset, hide=0.2, min_label=0)
    inputs, specs = job.batches(training=True).get(0, 0)[0], job.profile.inputs()
    expected = np.asarray(keras.Model(specs, flat_features(job.profile, specs))(inputs))
    for maker in (RowMaker.of(job), RowMaker.restore(RowMaker.of(job).state())):
        np.testing.assert_allclose(
            maker(inputs).features, expected.reshape(-1, expected.shape[-1]), atol=1e-5
        )


def test_the_weights_are_what_one_unit_of_error_costs_a_network():
    job = job_for(sample_demand(days=2, shape=(3, 3)))
    rows = RowMaker.of(job).training(job)
    cost = np.asarray(kst.layers.CountLoss().call(rows.base + rows.unit, rows.base))
    np.testing.assert_allclose(rows.weights(job, "count")[:, 0], cost / cost.mean(), rtol=1e-4)
