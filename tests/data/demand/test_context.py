import numpy as np
import pandas as pd
import pytest

from keras_st import Demand, InputError
from keras_st.data.demand.calendar import holiday_days
from keras_st.data.demand.weather import read_weather


def test_readings_are_sorted_numeric_and_filled_from_the_past(tmp_path):
    (tmp_path / "weather.csv").write_text(
        "Station;Time;Temp;Sky\n1;2024-03-13 02:51;M;clear\n1;2024-03-13 00:51;1,5;rain\n"
        "1;2024-03-13 01:51;2;rain\n2;2024-03-13 01:51;4;rain\n"
    )
    weather = read_weather(tmp_path / "weather.csv")
    assert weather.to_dict("list") == {"Temp": [1.5, 3, 3]}
    assert weather.index[0] == pd.Timestamp("2024-03-13 00:51")


@pytest.mark.parametrize(
    "days", [["2024-03-13"], ["2024-03-13", "2024-03-14", None], ["2024-03-13T00:00Z", "2024-03-14T00:00Z"]]
)
def test_a_daily_summary_is_known_when_its_day_ends(days):
    weather = read_weather(pd.DataFrame({"date": days, "rain": 1.0}), "America/New_York")
    assert weather.index[0] == pd.Timestamp("2024-03-13 23:59:59")
    pd.testing.assert_frame_equal(read_weather(weather), weather)


def test_weather_must_fit_the_clock_and_the_period():
    values = np.ones((48, 1, 1))
    with pytest.raises(InputError, match="timezone="), pytest.warns(UserWarning):
        Demand.from_array(
            values, "2024-03-13", weather=pd.DataFrame({"time": ["2024-03-13T05:00Z"], "rain": 1})
        )
    with pytest.raises(InputError, match="weather runs from 2014"):
        Demand.from_array(
            values, "2024-03-13", weather=pd.DataFrame({"time": ["2014-03-13 05:00"], "rain": 1})
        )


def test_holidays_are_days_since_1970():
    days = np.array(holiday_days("US", 2014, 2014), "datetime64[D]").astype(str)
    assert {"2014-05-26", "2014-07-04"} < set(days)
    assert set(holiday_days("DE", 2024, 2024)) < set(holiday_days("DE-BY", 2024, 2024))
    with pytest.raises(InputError, match="no part 'XX'"):
        holiday_days("US-XX", 2014, 2014)
