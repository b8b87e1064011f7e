from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.data.demand.sample import sample_demand
from keras_st.layers.demand_features import SeasonalFeatures
from keras_st.tasks.job import Job

DEMAND = sample_demand(days=21, shape=(2, 2))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_historical_average_equals_a_groupby(preset):
    train = DEMAND.until("2024-03-20")
    keys = [train.times.time] + ([train.times.day_of_week] if preset == "default" else [])
    means = pd.DataFrame(train.counts[..., 0]).groupby(keys).transform("mean").to_numpy()
    forecast = kst.fit("ha", train, preset=preset).predict(train, horizon=48)["forecast"]
    np.testing.assert_allclose(forecast, means[-7 * 48 : -6 * 48].ravel(), rtol=1e-5)


def test_unknown_steps_are_not_averaged_as_zeros():
    observed = DEMAND.times.day != 11
    gappy = kst.Demand.from_array(np.full((len(DEMAND), 1, 1), 6), DEMAND.start, observed=observed)
    assert set(kst.fit("ha", gappy).predict(gappy, horizon=48)["forecast"]) == {6}


def test_a_training_target_is_in_none_of_its_own_features():
    def features(demand):
        job = Job.split(
            zoo.find("dmvst").resolve(given={"hide": 0.0, "run": 1, "batch_size": 1}), demand, validation=0
        )
        inputs, _, _ = job.batches(training=True).make_batch(np.array([step]), np.random.default_rng(0))
        layer = SeasonalFeatures.of(job.profile)
        layer.scale.values.assign(np.ones((4, 1)))
        return layer(inputs)

    step, counts = 500, DEMAND.counts.copy()
    counts[step] += 40
    # Only the faint pull towards the region's overall mean remains.
    for before, after in zip(features(DEMAND), features(replace(DEMAND, counts=counts)), strict=True):
        np.testing.assert_allclose(after, before, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_an_epoch_weighs_each_known_training_target_once(seed):
    rng = np.random.default_rng(seed)
    demand = replace(DEMAND, observed=rng.random(len(DEMAND)) > 0.1)
    job = Job.split(zoo.find("dmvst").resolve(given={"run": int(rng.integers(1, 5))}), demand)
    for batches, chosen in (
        (job.batches(training=True), ~job.validation_mask),
        (job.batches(training=False), job.validation_mask),
    ):
        minutes = np.concatenate([inputs["minute"][weights[..., 0] > 0] for inputs, _, weights in batches])
        wanted = np.flatnonzero(chosen & demand.observed)
        assert sorted(minutes) == job.profile.schema.minutes(demand, wanted[wanted >= 8]).tolist()
        assert all(weights.mean() == pytest.approx(1) for _, _, weights in batches)


def test_under_a_week_validation_is_spread_through_the_data():
    held_out = Job.split(zoo.find("dmvst").resolve(), DEMAND.until("2024-03-07")).validation_mask
    assert all(day.any() and not day.all() for day in held_out.reshape(3, 48))


@pytest.mark.parametrize("since", ["2024-03-04", "2024-03-15", "2024-03-18"])
def test_an_update_with_recent_days_equals_a_fit_on_all(since):
    updated = kst.fit("ha", DEMAND.until("2024-03-18")).update(DEMAND.since(since))
    pd.testing.assert_frame_equal(updated.predict(DEMAND, 48), kst.fit("ha", DEMAND).predict(DEMAND, 48))
    assert updated.card.period == DEMAND.period
