"""What is unknown of one region is not zero."""

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.inputs.demand.closures import find_closures
from tests.tasks.demand.zones import MEANS, START, counts, rates, tomorrow, zones


@pytest.mark.parametrize(
    ("first", "stop"), [(0, 15), (0, 21 * 24 + 7), (0, 27 * 24 + 12), (200, 226), (14 * 24, 28 * 24)]
)
def test_a_closure_is_found_to_the_hour(first, stop):
    values, wanted = counts(28), np.zeros((28 * 24, 4), bool)
    values[first:stop, 3], wanted[first:stop, 3] = 0, True
    np.testing.assert_array_equal(find_closures(zones(values)), wanted)


@pytest.mark.parametrize("days", [3, 10, 56])
def test_zeros_that_are_a_habit_or_chance_are_no_closures(days):
    times = pd.date_range(START, periods=days * 24, freq="1h")
    habits = {
        "metro": times.hour >= 5,
        "office": (times.day_of_week < 5) & times.hour.isin(range(8, 18)),
        "museum": (times.day_of_week > 0) & times.hour.isin(range(10, 17)),
    }
    usual = np.c_[
        500 * np.transpose(list(habits.values())), np.tile(np.geomspace(1e-3, 1, 200), (len(times), 1))
    ]
    values = np.random.default_rng(days).poisson(usual)
    assert not find_closures(zones(values, ids=range(203))).any()


def test_a_day_on_which_the_whole_city_stands_still_is_no_closure():
    values = counts(28)
    values[240:264] = 0
    assert not find_closures(zones(values)).any()


@pytest.mark.parametrize(("name", "options"), [("ha", {}), ("last", {}), ("lightgbm", {"epochs": 20})])
def test_a_zone_that_opens_and_one_that_shuts(name, options):
    values = counts(35)
    values[: 33 * 24, 3] = values[21 * 24 :, 0] = 0
    demand = zones(values)
    predictor = kst.fit(name, demand, verbose=0, **options)
    forecast = predictor.predict(demand, 24, level=90)
    wanted = (values[-1] if name == "last" else rates(1)) * [0, 1, 1, 1]
    found = forecast["forecast"].to_numpy().reshape(24, 4)
    np.testing.assert_allclose(found.mean(0), np.atleast_2d(wanted).mean(0), rtol=0.05)
    assert (forecast["upper"] <= 2 * forecast["forecast"] + 1)[:4].all()


@pytest.fixture(scope="module")
def ridge():
    return kst.fit("ridge", zones(counts(21)), verbose=0)


def test_a_zone_that_shuts_after_the_fit_gets_nothing_until_it_returns(ridge):
    values = counts(36)
    values[21 * 24 : 35 * 24 + 12, 3] = 0
    assert tomorrow(ridge, zones(values[: 35 * 24])) == pytest.approx(MEANS | {"D": 0}, rel=0.05)
    assert tomorrow(ridge, zones(values)) == pytest.approx(MEANS, rel=0.05)


def test_evaluate_agrees_with_predict_around_closures_and_blanks(ridge):
    values = counts(36)
    values[22 * 24 : 26 * 24, 3] = values[23 * 24 : 23 * 24 + 9, 0] = 0
    values[24 * 24 : 25 * 24, 1] = values[35 * 24, 2] = np.nan
    demand = zones(values)
    scored = ridge.evaluate(demand).frame
    assert len(scored) == np.isfinite(values[21 * 24 :]).sum()
    for time in demand.times[21 * 24 :: 7]:
        both = scored.merge(ridge.predict(demand.until(time)))
        np.testing.assert_allclose(both["predicted"], both["forecast"], rtol=1e-4)


def test_blank_counts_read_as_the_routine(ridge):
    values = counts(22)
    values[-30:, 3] = np.nan
    assert tomorrow(ridge, zones(values)) == pytest.approx(MEANS, rel=0.05)


def test_a_zone_is_not_scored_before_it_opens():
    values = counts(28)
    values[: 24 * 24, 3] = 0
    frame = kst.fit("last", zones(values[: 21 * 24])).evaluate(zones(values)).frame
    assert frame["region"].value_counts().to_dict() == {"A": 168, "B": 168, "C": 168, "D": 96}


@pytest.mark.parametrize(("name", "options"), [("dmvst", {}), ("dmvst", {"preset": "paper"}), ("stdaan", {})])
def test_unknown_counts_weigh_nothing_in_training_and_are_no_zeros_in_the_inputs(name, options):
    values = counts(14)
    values[:200, 3], values[250:300, 1] = 0, np.nan
    for inputs, targets, weights in (kst.batches(name, zones(values), **options)[i] for i in range(5)):
        assert targets[weights > 0].min() > 5
        assert inputs["counts"][inputs["observed"] > 0].min() > 5


def test_a_source_teaches_nothing_where_it_is_unknown():
    values = counts(14)
    values[:200, 3], values[250:300, 1] = 0, np.nan
    source = kst.Demand.from_array(values.repeat(2, 0).reshape(-1, 2, 2), START, "30min")
    batches = kst.batches("stdaan", zones(counts(3), 11), source=source, resemble=False)
    for inputs, targets, weights in (batches[i] for i in range(5)):
        assert targets[weights > 0].min() > 5
        assert inputs["source_counts"][inputs["source_observed"] > 0].min() > 5


def test_the_hour_that_spring_skips_has_no_forecast():
    def hours(end, horizon):
        demand = kst.Demand.from_array(
            np.ones((48, 1, 1)), pd.Timestamp(end) - pd.Timedelta("2D"), "1h", timezone="Europe/Oslo"
        )
        return kst.fit("last", demand).predict(demand, horizon)["time"].dt.hour.tolist()

    assert hours("2024-03-31 00:00", 5) == [0, 1, 3, 4]
    assert hours("2024-03-31 02:00", 1) == [3]
    assert hours("2024-10-27 00:00", 5) == [0, 1, 2, 3, 4]
