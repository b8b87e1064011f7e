from dataclasses import dataclass, replace

import numpy as np
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.job import Job
from tests.tasks.demand.zones import MEANS, counts, rates, tomorrow, zones
from tests.tasks.stored import cases, test_stored

DEMAND = zones(counts(28))


@dataclass
class Growing(Estimator):
    """The last count times `factor`, which runs away when it is fed back."""

    factor: float

    def __call__(self, inputs):
        return self.factor * inputs["counts"][:, :, -1]


def calibrated(estimator, demand):
    predictor = replace(kst.fit("last", demand), estimator=estimator)
    calibration = predictor.calibrate(Job.split(zoo.find("last").resolve(), demand))
    return replace(predictor, card=replace(predictor.card, calibration=calibration))


def steps(predictor, demand, horizon):
    return predictor.predict(demand, horizon)["forecast"].to_numpy().reshape(horizon, -1)


@pytest.mark.parametrize("factor", [0, 1.5, 1e9])
def test_a_model_that_validation_shows_to_run_away_gives_the_first_step_alone(factor):
    forecast = steps(calibrated(Growing(factor), DEMAND), DEMAND, 72)
    np.testing.assert_allclose(forecast[0], factor * DEMAND.counts[-1, :, 0], rtol=1e-6)
    np.testing.assert_allclose(forecast[1:], rates(3)[1:], rtol=0.25)


@pytest.mark.parametrize("factor", [3, 1e9])
def test_no_model_runs_away_without_validation_either(factor):
    predictor = replace(kst.fit("last", DEMAND, validation=0), estimator=Growing(factor))
    assert steps(predictor, DEMAND, 240)[1:].max() < 3 * DEMAND.counts.max()


def test_a_model_is_relied_on_where_it_helps():
    walk = np.exp(np.random.default_rng(0).normal(0, 0.05, (28 * 24, 4)).cumsum(0))
    shares = calibrated(Growing(1), zones(1_000 * walk)).card.calibration["reliance"]
    assert shares[1] > 0.8
    assert shares[-1] > 0.5


def test_a_file_of_format_2_does_not_run_away():
    predictor = replace(kst.load(test_stored.HERE / "format-2/ridge.kst"), estimator=Growing(2))
    assert steps(predictor, cases.demand(), 96)[1:].max() < 2 * cases.demand().counts.max()


@pytest.mark.parametrize("change", [0.5, 2])
def test_tomorrow_follows_the_recent_level_but_the_time_of_week_mean_does_not(change):
    demand = zones(np.r_[counts(28), change * counts(5, seed=1)])
    wanted = {zone: change * mean for zone, mean in MEANS.items()}
    assert tomorrow(kst.fit("ridge", DEMAND, verbose=0), demand) == pytest.approx(wanted, rel=0.15)
    assert tomorrow(kst.fit("ha", DEMAND), demand) == pytest.approx(MEANS, rel=0.03)


def test_a_forecast_reads_only_the_last_week():
    predictor = calibrated(Growing(1), DEMAND)
    np.testing.assert_array_equal(
        steps(predictor, DEMAND.since("2024-04-22"), 30), steps(predictor, DEMAND, 30)
    )


def test_the_first_step_of_the_data_can_be_scored():
    later = zones(counts(2), 28)
    for name in ("ha", "yesterday"):
        assert len(kst.fit(name, DEMAND).evaluate(later, horizon=2, every="1D").frame) == 16
