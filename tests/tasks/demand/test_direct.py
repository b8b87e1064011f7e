import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import keras_st as kst
from keras_st import zoo
from keras_st.backend import keras
from keras_st.data.demand.sample import sample_demand
from keras_st.inputs.demand.days import KNOTS, City
from keras_st.layers.base import serializable
from keras_st.layers.quantile_loss import QuantileLoss
from keras_st.tasks.demand.direct import learn_shares, usual_shares

DEMAND = sample_demand(days=12, shape=(2, 3))
TRAIN = DEMAND.until("2024-03-15")
TINY = {"epochs": 1, "epoch_targets": 1_000, "verbose": 0}


@serializable
class Yesterday(keras.Layer):
    def call(self, counts, ahead):
        return keras.ops.take(counts[:, -1], ahead[0] % keras.ops.shape(counts)[2], axis=1)[..., None]


def yesterday(profile):
    inputs = profile.inputs()
    scaled = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    return keras.Model(inputs, scaled(Yesterday()(inputs["counts"], inputs["ahead"]))[..., 0])


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(zoo.ZOO, "mine", None)
    kst.register("mine", yesterday, like="anycity", learning_rate=0, regions_per_example=None)
    return "mine"


def test_a_registered_direct_model_is_fitted_scored_saved_and_given_quantiles(registered, tmp_path):
    kst.fit(registered, TRAIN, **TINY).save(tmp_path / "mine.kst")
    predictor = kst.load(tmp_path / "mine.kst")
    frame = predictor.predict(DEMAND, "2D", level=90, quantiles=0.9)
    np.testing.assert_array_equal(frame["forecast"], np.tile(DEMAND.counts[-48:].ravel(), 2))
    assert frame["q90"].sum() > frame["forecast"].sum()
    found, naive = (each.evaluate(DEMAND, horizon="3h") for each in (predictor, kst.fit("yesterday", TRAIN)))
    pd.testing.assert_frame_equal(
        found.frame.drop(columns="quantile_loss"), naive.frame.drop(columns="quantile_loss")
    )


def test_a_blend_mixes_its_direct_member_in_by_the_step_ahead(registered, tmp_path):
    kst.fit("auto", TRAIN, members=["last", registered], **TINY).save(tmp_path / "blend.kst")
    blend = kst.load(tmp_path / "blend.kst")
    shares = np.array(blend.card.calibration["direct_shares"])[:, None]
    assert shares[0] < shares[20]
    found = blend.predict(DEMAND, 1)["forecast"]
    np.testing.assert_allclose(
        found, ((1 - shares[0]) * DEMAND.counts[-1] + shares[0] * DEMAND.counts[-48]).ravel(), rtol=1e-5
    )
    # Where the direct member cannot answer, the others do.
    np.testing.assert_allclose(
        blend.predict(DEMAND.since("2024-03-15 12:00"))["forecast"], DEMAND.counts[-1].ravel()
    )
    assert blend.predict(DEMAND, "8D", level=90)["time"].nunique() == 8 * 48
    assert blend.update(DEMAND, verbose=0).estimator.direct is blend.estimator.direct


def test_a_share_lies_halfway_from_the_usual_one_to_the_best():
    gaps, ahead = np.random.default_rng(0).normal(size=(3, 50)), np.array([1, 2, 2])
    found = learn_shares(gaps, gaps * [[0.2], [1.5], [1.5]], ahead, 30)
    np.testing.assert_allclose(
        found, (usual_shares(np.array([1, 2]), 30) + np.array([0.2, 1])) / 2, atol=1e-3
    )


def test_batches_hold_no_validation_target_and_keep_the_citys_total():
    from keras_st.tasks.job import Job

    job = Job.split(zoo.find("anycity").resolve(given={"regions_per_example": 4}), DEMAND)
    totals, start = DEMAND.counts.sum(1), City.of(DEMAND).start
    for training in (True, False):
        inputs, targets, weights = job.batches(training).get(0, 0)
        origins = (inputs["minute"] - start) // 30
        steps = (origins[:, None] + inputs["ahead"])[weights.any(2)]
        assert (job.validation_mask[steps] != training).all()
        np.testing.assert_array_equal(targets.sum(2)[weights.any(2)], totals[steps])
        np.testing.assert_array_equal(inputs["counts"][:, -1, -1].sum(1), totals[origins - 1])
        assert not weights[..., -1].any()


def test_the_loss_is_least_at_the_mean_and_quantiles_of_the_evenly_spread_count():
    counts = np.repeat([0.0, 1, 4], [500, 300, 200]).astype("float32").reshape(1, -1, 1, 1)
    best = np.r_[1.1, np.interp(ndtr(KNOTS), [0, 0.5, 0.8, 0.8001, 1], [-0.5, 0.5, 1.5, 3.5, 4.5])]

    def loss(outputs):
        return float(QuantileLoss()(counts, np.tile(outputs.astype("float32"), (*counts.shape, 1))))

    # The knots at 5% and 95% also set the scale, which has no gradient.
    for moved in np.eye(10)[[0, 1, 3, 4, 5, 6, 7, 9]] / 10:
        assert loss(best) < min(loss(best + moved), loss(best - moved))
