import pandas as pd
import pytest

from keras_st import DataWarning, InputError
from keras_st.data.tables import TIME, Role, read_table

ROLES = {"time": Role("time", f"(local|utc)?({TIME})", "date", required=True)}
MOMENT = pd.Timestamp("2012-12-21 13:29")


def times(values, name="time", **options):
    return read_table(pd.DataFrame({name: values}), ROLES, **options).frame["time"].tolist()


def test_local_spellings():
    spellings = [
        "2012-12-21 13:29:00",
        "2012-12-21T13:29",
        "2012-12-21 1:29:00 PM",
        "2012/12/21 13:29:00.000",
        "21/12/12 13:29",
        "21.12.2012 13:29",
        "21-Dec-12 13:29",
        "Friday, 21st December 2012 at 1:29 p.m.",
        "Dec 21, 2012 1:29pm",
        "2012-12-21 13:29:00 CET",
        "2012年12月21日 13:29",
        "20121221132900",
        "41264.5618056",
    ]
    assert times(spellings, timezone="Europe/Paris") == [MOMENT] * len(spellings)


def test_stamps_move_to_the_citys_clock():
    stamps = [
        "2012-12-21T12:29:00Z",
        "2012-12-21 12:29:00 UTC",
        "2012-12-21 14:29:00+02:00",
        "2012-12-21 06:59:00 -0530",
        "2012-12-21 07:29-05",
        "Fri Dec 21 12:29:00 +0000 2012",
        "1356092940",
        "1356092940000",
        "1356092940000000000",
    ]
    assert times(stamps, timezone="Europe/Paris") == [MOMENT] * len(stamps)
    assert times([1356092940], timezone="Europe/Paris") == [MOMENT]
    assert times(["2012-12-21 12:29"], "UTC time", timezone="Europe/Paris") == [MOMENT]
    assert times(["2012-12-21 13:29+00:00"], "local_time", timezone="Europe/Paris") == [MOMENT]


def test_without_a_zone_a_stamp_keeps_its_own_clock():
    assert times(["2012-12-21 13:29:00+01:00"]) == [MOMENT]
    assert times([MOMENT.tz_localize("Asia/Seoul")]) == [MOMENT]
    assert times([pd.Timestamp("2012-12-21 13:29-03:30")]) == [MOMENT]
    with pytest.warns(DataWarning, match="timezone="):
        assert times(["2012-12-21T13:29:00Z"]) == [MOMENT]


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", None])
def test_a_year_of_stamps_matches_pandas(form):
    stamps = pd.date_range("2023-01-01", "2024-01-01", freq="97min", tz="UTC")
    expected = stamps.tz_convert("America/New_York").tz_localize(None).tolist()
    assert times(stamps.strftime(form) if form else stamps, timezone="America/New_York") == expected


def test_what_is_no_time_is_missing():
    assert pd.isna(
        times(["2012-12-21 13:29:00", "12", "2012", "infinity", "2012-02-30", "Total", None])[1:]
    ).all()


@pytest.mark.parametrize(
    ("date", "clock"),
    [
        ("2012-12-21", "13:29"),
        ("21/12/2012", "1:29 PM"),
        (MOMENT.normalize(), MOMENT.time()),
        (20121221, "13:29:00"),
    ],
)
def test_a_date_column_joins_its_time_of_day(date, clock):
    assert read_table(pd.DataFrame({"Date": [date], "Time": [clock]}), ROLES).frame["time"][0] == MOMENT


def test_an_hour_column_joins_only_a_date_without_a_time():
    for date, expected in (("2012-12-21", MOMENT.floor("h")), (MOMENT, MOMENT)):
        assert read_table(pd.DataFrame({"date": [date], "hour": [13]}), ROLES).frame["time"][0] == expected


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%y %H:%M", "%m/%d/%Y %I:%M:%S %p"]
)
@pytest.mark.parametrize("days", [2, 14])
def test_the_data_settles_day_and_month(form, days):
    """By a day above 12 far down the file, or by records that run through midnight."""
    moments = pd.date_range("2024-03-01", periods=days * 288, freq="5min")
    assert times(moments.strftime(form)) == moments.tolist()


@pytest.mark.parametrize(
    "dates",
    [
        ["01/02/2024 08:00", "01/02/2024 09:00"],
        ["01/02/2024", "02/02/2024"],
        ["01/02/2024 08:00", "03/04/2024 08:00"],
    ],
)
def test_day_and_month_are_never_guessed(dates):
    with pytest.raises(InputError, match=r"01/02/2024.*dayfirst=True"):
        times(dates)
    assert times(dates, dayfirst=True)[0].month == 2
    assert times(dates, dayfirst=False)[0].month == 1


@pytest.mark.parametrize("repeats", [1, 3000])
def test_dates_written_both_ways_are_refused(repeats):
    with pytest.raises(InputError, match="both '13/02/2024' and '02/14/2024'"):
        times(["13/02/2024"] * repeats + ["02/14/2024"])


def test_a_short_year_in_front_is_not_read_as_a_day():
    with pytest.raises(InputError, match="may begin with the year"):
        times(["24-03-13 08:00", "24-03-14 08:00"])


def test_a_late_change_of_format_is_not_guessed_at():
    assert pd.isna(times(["2024-02-01 08:00"] * 3000 + ["01/02/2024 08:00", "01/02/24 08:00"])[-2:]).all()
