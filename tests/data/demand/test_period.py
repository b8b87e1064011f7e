import numpy as np
import pandas as pd
import pytest

from keras_st import DataWarning, Demand, fit, read_demand


def steady(start, end, every="2min", **options):
    return pd.date_range(start, end, freq=every, inclusive="left", **options).to_series()


def read(*times, **options):
    moments = pd.concat([pd.Series(pd.to_datetime(some)) for some in times], ignore_index=True)
    return read_demand(pd.DataFrame({"time": moments, "zone": 1}), **options)


def span(demand):
    return tuple(f"{moment:%m-%d %H:%M}" for moment in demand.period)


def unknown(demand):
    return demand.times[~demand.observed].strftime("%m-%d %H:%M").tolist()


def test_stray_dates_never_extend_the_period():
    strays = [
        "2024-02-29 23:58",
        "2024-03-08 00:01",
        "2024-03-08 14:00",
        "2024-03-11 09:00",
        "2088-01-01 00:00",
    ]
    demand = read(steady("2024-03-01", "2024-03-08"), strays, ["1970-01-01"] * 500)
    assert span(demand) == ("03-01 00:00", "03-08 00:00")
    assert demand.report.dropped == {"outside the period": 505}


def test_a_stray_is_cut_from_a_tiny_file_too():
    assert (
        span(read(["2024-03-01 08:00", "2024-03-01 08:40", "2024-03-01 09:10", "2001-01-01 00:00"]))[0]
        == "03-01 08:00"
    )


def test_a_live_export_keeps_its_first_minutes_after_midnight():
    assert span(read(steady("2024-03-01", "2024-03-08 00:30"), ["2024-03-08 17:00"]))[1] == "03-08 00:30"


def test_a_real_slump_is_kept():
    demand = read(steady("2024-03-01", "2024-03-08", "20s"), steady("2024-03-08", "2024-03-15", "10min"))
    assert (span(demand)[1], demand.report.dropped, unknown(demand)) == ("03-15 00:00", {}, [])


def test_a_missing_month_is_unknown_despite_misdated_rows():
    demand = read(
        steady("2024-01-20", "2024-02-01"), ["2024-02-01 00:01"], steady("2024-03-01", "2024-03-10")
    )
    np.testing.assert_array_equal(demand.observed, demand.times.month != 2)
    assert "2024-02-01 to 2024-02-29" in repr(demand.report)
    assert demand.report.kept == demand.counts.sum()


@pytest.mark.parametrize(
    ("missing", "steps"),
    [("auto", 56), ("zero", 0), ("unknown", 56), ("3h", 54), (["2024-03-01", "2024-03-02"], 96)],
)
@pytest.mark.filterwarnings("ignore:Many rows")
def test_missing_overrides_the_rule(missing, steps):
    """The gaps last one hour, three hours and a day."""
    edges = ["01 00", "01 05", "01 06", "01 12", "01 15", "02 00", "03 00", "05 00"]
    runs = [
        steady(f"2024-03-{a}:00", f"2024-03-{b}:00") for a, b in zip(edges[::2], edges[1::2], strict=True)
    ]
    assert len(unknown(read(*runs, missing=missing))) == steps


@pytest.mark.filterwarnings("ignore:Many rows")
def test_an_unfinished_last_step_is_unknown():
    times = steady("2024-03-01", "2024-03-02 12:10")
    assert unknown(read(times)) == ["03-02 12:00"]
    assert unknown(read(times, step="1D")) == ["03-02 00:00"]
    assert unknown(read(times, missing="zero")) == unknown(read(times, end="2024-03-02 12:30")) == []
    assert unknown(read(times, end="2024-03-02 13:30")) == ["03-02 12:00", "03-02 12:30", "03-02 13:00"]
    assert unknown(read(steady("2024-03-01 00:24", "2024-03-02"))) == ["03-01 00:00"]


def test_rounded_times_are_no_unfinished_step():
    assert unknown(read(*[steady("2024-03-01", "2024-03-02 12:30", "15min")] * 50)) == []


def test_start_and_end_keep_whole_steps():
    demand = read(steady("2024-03-01", "2024-03-08"), start="2024-03-02 00:10", end="2024-03-03 06:40")
    assert span(demand) == ("03-02 00:30", "03-03 06:30")
    assert (demand.counts == 15).all()


@pytest.mark.parametrize(("day", "hour"), [("03-10", "02"), ("11-03", "01")])
def test_both_clock_changes(day, hour):
    first = pd.Timestamp(f"2024-{day}")
    times = steady(first, first + pd.Timedelta(days=2), tz="America/New_York")
    array = Demand.from_array(np.full((96, 1, 1), 15), first, timezone="America/New_York")
    for demand in (read(times), read(times.dt.tz_convert("UTC"), timezone="America/New_York"), array):
        assert unknown(demand) == [f"{day} {hour}:00", f"{day} {hour}:30"]
        np.testing.assert_array_equal(demand.counts.ravel(), 15 * demand.observed)
    assert unknown(read(times, step="1D")) == []


def test_times_rounded_to_the_hour_set_the_step():
    times = steady("2024-03-01", "2024-03-03", "1h")
    assert read(times).step == pd.Timedelta("1h")
    with pytest.warns(DataWarning, match="60 minutes apart"):
        read(times, step="30min")


def hourly_trips(rates, seed=0):
    """Poisson trips at these rates an hour, from a Monday on."""
    rng = np.random.default_rng(seed)
    hours = np.repeat(np.arange(len(rates)), rng.poisson(rates))
    return pd.Series(pd.Timestamp("2024-04-01") + pd.to_timedelta(hours + rng.random(len(hours)), "h"))


METRO = np.where(np.arange(24) >= 5, 200, 0)
# It runs through Friday's night, and opens late on Sunday.
METRO_WEEK = np.r_[np.tile(METRO, 5), np.full(24, 200), np.where(np.arange(24) >= 7, 200, 0)]


@pytest.mark.parametrize("days", [6, 28])
@pytest.mark.parametrize(("first", "hours"), [("04-03 09:00", 4), ("04-03 03:00", 42)])
def test_an_outage_is_unknown(days, first, hours):
    times, first = hourly_trips(np.full(24 * days, 30)), pd.Timestamp(f"2024-{first}")
    lost = pd.date_range(first, periods=hours, freq="h")
    demand = read(times[~times.dt.floor("h").isin(lost)], step="1h")
    assert demand.times[~demand.observed].tolist() == lost.tolist()


def test_the_steps_that_an_outage_cuts_short_are_unknown_too():
    times = hourly_trips(np.full(24 * 7, 60))
    demand = read(times[~times.between("2024-04-03 09:20", "2024-04-03 11:40")], step="1h")
    assert unknown(demand) == ["04-03 09:00", "04-03 10:00", "04-03 11:00"]


@pytest.mark.parametrize("weeks", [1, 2, 5])
@pytest.mark.parametrize("rates", [METRO_WEEK, np.full(168, 0.8), np.tile(METRO / 100, 7)])
def test_closed_nights_and_quiet_hours_stay_zeros(weeks, rates):
    demand = read(hourly_trips(np.tile(rates, weeks), weeks), step="15min")
    assert demand.observed[1:-1].all()


@pytest.mark.parametrize("fitted", [False, True])
def test_one_nights_file_is_judged_by_the_routine_of_like(fitted):
    times = hourly_trips(np.tile(METRO_WEEK, 5))
    before, night = (
        read(times[times < "2024-04-30"], step="1h"),
        times[times.dt.date.astype(str) == "2024-04-30"],
    )
    before = fit("ha", before, verbose=0) if fitted else before
    whole = read(night, like=before)
    assert (span(whole), unknown(whole)) == (("04-30 00:00", "05-01 00:00"), [])
    assert unknown(read(night[~night.dt.hour.isin([9, 10])], like=before)) == ["04-30 09:00", "04-30 10:00"]
    assert span(read(night[night.dt.hour < 20], like=before))[1] == "04-30 20:00"


def test_dates_without_times_are_counted_by_day():
    assert read(["2024-03-01"] * 9, ["2024-03-02"] * 7).counts.ravel().tolist() == [9, 7]
