from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.clock import to_minutes
from tests.tasks.demand.zones import START, counts, zones

TIMES = pd.date_range(START, periods=14 * 24, freq="1h")
WEATHER = pd.DataFrame({"temp": np.tile([40.0, 50, 70, 80], 84), "rain": np.tile([0, 0, 0, 0.04], 84)}, TIMES)
DEMAND = replace(zones(counts(14)), weather=WEATHER)


@pytest.fixture(scope="module")
def predictor():
    return kst.fit("ha", DEMAND)


def seen(predictor, readings, *times):
    """What the model is given at `times`, in hours after the first of these hourly readings."""
    table = pd.DataFrame(readings, TIMES[: len(readings)], ["temp", "rain"], float)
    minutes = to_minutes(START + pd.to_timedelta(times, "h"))
    return predictor.schema.weather_before(predictor.schema.filled_weather(table), minutes)


def test_a_stale_reading_is_the_mean(predictor):
    readings = [[45, 0.02]] + [[75, np.nan]] * 9
    wanted = [[45, 0.02], [75, 0.02], [75, 0.01], [75, 0.01], [60, 0.01]]
    np.testing.assert_allclose(seen(predictor, readings, 1, 6, 7, 15, 16), wanted)


def test_an_impossible_reading_is_unknown_and_a_cloudburst_is_not(predictor):
    readings = [[45, 0], [-9999, 1.5], [290, 999], [95, -99]]
    np.testing.assert_allclose(seen(predictor, readings, 2, 3, 4), [[45, 1.5], [45, 1.5], [95, 1.5]])


def test_an_impossible_reading_is_not_fitted():
    weather = WEATHER.copy()
    weather.iloc[:4] = -9999
    schema = kst.fit("ha", replace(DEMAND, weather=weather)).schema
    assert schema.weather == pytest.approx({"temp": 60, "rain": 0.01})
    assert schema.weather_ranges["temp"][:2] == (40, 80)


def test_other_units_are_refused(predictor):
    kelvin = WEATHER.assign(temp=(WEATHER["temp"] + 459.67) / 1.8)
    forecast = kelvin.shift(14, "D").rename_axis("time").reset_index()
    for call in (predictor.predict, predictor.update):
        with pytest.raises(kst.InputError, match=r"'temp' runs from 277.* fitted on 40 to 80"):
            call(replace(DEMAND, weather=kelvin))
    with pytest.raises(kst.InputError, match="same units"):
        predictor.predict(DEMAND, 2, weather=forecast)


def test_a_warm_spell_is_not_refused_after_a_few_days_of_fitting():
    young = kst.fit("ha", DEMAND.until("2024-04-04"))
    np.testing.assert_allclose(seen(young, [[150, 0]] * 3, 3), [[150, 0]])


def test_updates_carry_the_range_through_the_seasons(predictor):
    later = replace(zones(counts(14), 14), weather=WEATHER.shift(14, "D").add([30, 0]))
    updated = predictor.update(later)
    assert updated.schema.weather_ranges["temp"][:2] == (40, 110)
    assert len(updated.memory["record/weather"]) == 28 * 24


def test_weather_that_ended_long_ago_forecasts_as_usual_weather_does():
    predictor = kst.fit("ridge", DEMAND, verbose=0)
    with pytest.warns(kst.DataWarning, match="too long ago"):
        stale = predictor.predict(replace(DEMAND, weather=WEATHER[:48]))
    pd.testing.assert_frame_equal(stale, predictor.predict(replace(DEMAND, weather=WEATHER * 0 + [60, 0.01])))
    assert not stale.equals(predictor.predict(DEMAND))
