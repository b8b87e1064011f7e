from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, poisson

import keras_st as kst
from keras_st.inputs.demand.days import KNOTS
from keras_st.tasks.demand.quantiles import interpolated

RATES = np.array([0.3, 3.5, 60]).repeat(10)
DEMAND = kst.Demand.from_array(np.random.default_rng(0).poisson(RATES, (70 * 24, 1, 30)), "2024-01-01", "1h")
TRAIN = DEMAND.until("2024-03-08")


@pytest.fixture(scope="module")
def mean():
    return kst.fit("ha", TRAIN, period="day")


def test_knots_on_a_normal_distribution_give_all_of_its_quantiles():
    chances = [0.0005, 0.02, 0.4, 0.9, 0.9995]
    found = interpolated(np.array([KNOTS]) * 3 + 8, chances)[:, 0]
    np.testing.assert_allclose(found, norm.ppf(chances, 8, 3).clip(0), rtol=1e-5)


def test_any_models_quantiles_are_those_of_its_errors(mean):
    frame = mean.predict(DEMAND, "2h", quantiles=[0.9, 0.1, 0.5])
    assert list(frame)[-3:] == ["q10", "q50", "q90"]
    found = frame.iloc[:, -3:].groupby(np.tile(RATES, 2)).median()
    np.testing.assert_allclose(
        found, poisson.ppf([0.1, 0.5, 0.9], found.index.to_numpy()[:, None]), rtol=0.03
    )


def test_a_file_with_only_the_errors_sizes_has_quantiles_too(mean):
    old = replace(mean, card=replace(mean.card, calibration={"errors": mean.card.calibration["errors"]}))
    busy = old.predict(DEMAND, quantiles=[0.1, 0.9]).tail(10)
    np.testing.assert_allclose(busy[["q10", "q90"]].mean(), poisson.ppf([0.1, 0.9], 60), rtol=0.03)


def test_fractions_are_not_rounded():
    small = replace(DEMAND, counts=DEMAND.counts / 1000)
    medians = kst.fit("ha", small, period="day").predict(small, quantiles=0.5)["q50"]
    assert medians.tail(10).mean() == pytest.approx(0.06, rel=0.05)


def test_wql_bias_and_each_levels_coverage(mean):
    result = mean.evaluate(DEMAND, quantiles=[0.2, 0.9], level=[80, 95])
    frame, metrics = result.frame, result.metrics
    misses = [(chance, frame["actual"] - frame[f"q{100 * chance:g}"]) for chance in (0.2, 0.9)]
    loss = sum(chance * miss[miss > 0].sum() - (1 - chance) * miss[miss < 0].sum() for chance, miss in misses)
    assert metrics["wql"] == pytest.approx(loss / frame["actual"].sum(), rel=1e-5)
    assert metrics["bias"] == pytest.approx(
        100 * (frame["predicted"].sum() / frame["actual"].sum() - 1), abs=1e-3
    )
    assert 78 < metrics["coverage_80"] < metrics["coverage_95"] < 98
    deciles = mean.evaluate(DEMAND, quantiles=np.arange(1, 10) / 10)
    assert mean.evaluate(DEMAND).metrics["wql"] == deciles.metrics["wql"]


def test_a_horizon_is_steps_or_a_duration(mean):
    for horizon in ("3h", pd.Timedelta(hours=3), np.timedelta64(180, "m")):
        pd.testing.assert_frame_equal(mean.predict(DEMAND, horizon), mean.predict(DEMAND, 3))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"quantiles": [10, 90]}, "quantiles holds 10"),
        ({"quantiles": "0.5"}, "quantiles holds '0.5'"),
        ({"quantiles": [np.nan]}, "quantiles holds nan"),
        ({"quantiles": [0.5] * 100}, "at most 99"),
        ({"level": [80, 0.9]}, "level=0.9"),
        ({"horizon": "soon"}, "not a duration"),
        ({"horizon": "0h"}, "whole number of steps"),
    ],
)
def test_bad_questions_are_refused(mean, asked, message):
    with pytest.raises(kst.InputError, match=message):
        mean.predict(DEMAND, **asked)


def test_quantiles_need_validation():
    with pytest.raises(kst.InputError, match="Fit with validation="):
        kst.fit("ha", TRAIN, validation=0).predict(DEMAND, quantiles=0.5)
