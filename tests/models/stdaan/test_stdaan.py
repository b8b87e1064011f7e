from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.data.demand.sample import sample_demand
from keras_st.inputs.demand.source import with_step
from keras_st.models.stdaan.trainer import JointTrainer
from keras_st.tasks.job import Job

SINCE = pd.Timestamp("2024-03-12")
OLD = replace(sample_demand(days=28, shape=(5, 4), seed=1), start=pd.Timestamp("2023-06-05"))
TINY = {"epochs": 1, "lstm_filters": [4], "conv_layers": 1, "history": 2, "verbose": 0}


def stations(count=11):
    """Hourly counts at scattered stations. The first is unused and the second constant."""
    grid = sample_demand(days=14, shape=(4, 4)).since("2024-03-09")
    grid = with_step(grid, pd.Timedelta("1h"), grid.start, None)
    chosen = np.random.default_rng(0).permutation(16)[:count]
    regions = grid.regions.iloc[chosen].assign(id=[f"s{i}" for i in chosen]).reset_index(drop=True)
    counts = grid.counts[:, chosen]
    counts[:, :2] = [[0], [6]]
    return replace(grid, counts=counts, layout=replace(grid.layout, regions=regions, grid=False, bounds=None))


@pytest.fixture(scope="module")
def predictor():
    return kst.fit("stdaan", stations().until(SINCE), source=OLD, epoch_targets=400_000, **TINY)


def test_three_days_and_another_city_beat_the_naive_forecasts(predictor):
    def rmse(fitted):
        return fitted.evaluate(stations(), since=SINCE).metrics["rmse"]

    naive = [rmse(kst.fit(name, stations().until(SINCE))) for name in ("last", "ha")]
    assert rmse(predictor) < 0.9 * min(naive)


def test_empty_and_constant_stations_are_forecast_as_such(predictor):
    forecast = predictor.predict(stations(), horizon=24, level=90)
    assert np.isfinite(forecast[["lower", "forecast", "upper"]]).all(axis=None)
    empty, constant = forecast["forecast"].to_numpy().reshape(24, -1).mean(0)[:2]
    assert empty < 0.5
    assert 4 < constant < 8


def test_an_update_needs_no_source_keeps_its_week_and_gains_stations(predictor):
    updated = predictor.update(stations(13).since(SINCE), epochs=1, verbose=0)
    before, after = (each.model.get_layer("source_week").get_weights()[0] for each in (predictor, updated))
    assert before.any()
    np.testing.assert_array_equal(after, before)
    assert updated.predict(stations(13))["region"].nunique() == 13


def test_a_batch_pairs_the_cities_by_time_of_day_and_weighs_only_regions():
    job = Job.split(
        zoo.find("stdaan").resolve(given={"target_weight": 0.5}), stations().until(SINCE), source=OLD
    )
    training, validation = (JointTrainer().batches(job, each) for each in (True, False))
    inputs, counts, weights = training.get(0, 0)
    np.testing.assert_array_equal(inputs["source_minute"][:, 0] % 1440, inputs["minute"][:, 0] % 1440)
    source, target = np.split(weights, [3 * 20], axis=1)
    assert counts.shape == (4, 3 * 20 + 16, 1)
    assert np.count_nonzero(target) == 4 * 11
    assert (weights.mean(), target.sum() / source.sum()) == pytest.approx((1, 0.5), rel=1e-5)
    assert not np.intersect1d(training.target.steps, np.flatnonzero(job.validation_mask)).size
    assert not validation.get(0, 0)[2][:, : 3 * 20].any()


def test_gamma_reaches_the_kernels_of_both_cities():
    import tensorflow as tf

    options = {"lstm_filters": [4], "conv_layers": 1, "attention": False, "gamma": 0.3}
    model = kst.build("stdaan", data=stations(), source=OLD, **options)
    with tf.GradientTape() as tape:
        model(kst.batches("stdaan", stations(), source=OLD, **options)[0][0], training=True)
        (mmd,) = model.get_layer("mmd").losses
    conv = model.get_layer("domain_conv_1")
    assert all(np.any(slope) for slope in tape.gradient(mmd, [conv.source_kernel, conv.target_kernel]))
    assert float(sum(model.losses)) == pytest.approx(float(mmd))


def test_a_city_without_trips_or_source_gets_a_finite_forecast():
    empty = kst.Demand.from_array(np.zeros((12, 1, 1)), "2024-03-04", "6h")
    forecast = kst.fit("stdaan", empty, epoch_targets=10_000, attention=False, **TINY).predict(empty, 3)
    assert forecast["forecast"].between(0, 0.2).all()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_each_ablation_removes_its_part(preset):
    def parts(**options):
        return {layer.name for layer in kst.build("stdaan", preset=preset, **options).layers}

    full = parts()
    assert full - parts(attention=False) == {"global_attention", "source_week"}
    assert full - parts(external=False) == {"external"}


@pytest.mark.parametrize("options", [{"gamma": -1}, {"key_side": 17}, {"conv_layers": 0}, {"days": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(kst.InputError, match=next(iter(options))):
        kst.build("stdaan", **options)
