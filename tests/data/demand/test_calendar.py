import holidays
import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.backend import keras
from keras_st.data.clock import to_minutes
from keras_st.data.demand.calendar import day_kinds

DATES = pd.date_range("2021-01-01", "2024-12-31")


def layout(given):
    return kst.Demand.from_array(np.ones((1, 1, 1)), "2024-03-04", holidays=given).layout


@pytest.mark.parametrize("country", ["US", "IL", "AE", "CN", "IR", "BN", "AF", "HU"])
def test_days_off_are_those_of_the_holidays_library(country):
    special, minutes = layout(country).special_days(2021, 2024), to_minutes(DATES)
    kinds, calendar = day_kinds(minutes, special), holidays.country_holidays(country, years=range(2021, 2025))
    assert (kinds < 5).tolist() == [
        calendar.is_working_day(day) and day not in calendar for day in DATES.date
    ]
    np.testing.assert_array_equal(day_kinds(minutes, special, keras.ops), kinds)


def test_each_weekday_of_another_weekend_keeps_a_kind_of_its_own():
    week = to_minutes(pd.date_range("2024-03-04", periods=7))
    assert day_kinds(week, layout("IL").special_days(2024, 2024)).tolist() == [0, 1, 2, 3, 6, 5, 4]


@pytest.mark.parametrize("given", ["us, 2024-03-08", ["US", pd.Timestamp("2024-03-08 12:00")]])
def test_own_holidays_join_a_countrys(given):
    assert set(layout(given).special_days(2024, 2024)) - set(layout("US").special_days(2024, 2024)) == {19790}


@pytest.mark.parametrize("given", [["03/08/2024"], "US,DE", ["2024-13-45"], 5, [None]])
def test_unclear_holidays_are_refused(given):
    with pytest.raises(kst.InputError, match="holidays="):
        layout(given)


def city(start, days, is_off, given):
    times = pd.date_range(start, periods=24 * days, freq="h")
    means = np.where(is_off(times), 10, 50)[:, None, None] * np.ones((1, 2, 2))
    return kst.Demand.from_array(np.random.default_rng(0).poisson(means), start, "1h", holidays=given)


@pytest.mark.parametrize(("name", "options"), [("ha", {}), ("ridge", {}), ("anycity", {"epochs": 0})])
def test_a_make_up_workday_is_forecast_as_a_workday(name, options, tmp_path):
    demand = city("2024-01-08", 27, lambda times: times.weekday >= 5, "CN")
    kst.fit(name, demand, verbose=0, **options).save(tmp_path / "city.kst")
    sunday = kst.load(tmp_path / "city.kst").predict(demand, "24h")
    assert sunday["forecast"][24:].mean() == pytest.approx(50, rel=0.2)


def test_a_new_holiday_of_ones_own_counts_from_the_next_update():
    def is_off(times):
        return times.normalize() == "2024-03-13"

    predictor = kst.fit("ha", city("2024-03-04", 16, is_off, ["2024-03-13"]), validation=0)
    latest = city("2024-03-20", 1, is_off, ["2024-03-21"])
    with pytest.warns(kst.DataWarning, match="until update.*2024-03-21"):
        assert predictor.predict(latest, 24)["forecast"].mean() > 45
    assert predictor.update(latest).predict(latest, 24)["forecast"].mean() == pytest.approx(10, rel=0.2)
