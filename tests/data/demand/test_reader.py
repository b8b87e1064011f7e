import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from keras_st import DataWarning, Demand, InputError, read_demand

GRID = {"bounds": (10.0, 50.0, 10.04, 50.03), "shape": (3, 4)}


def city(seed=0, rows=3000, days=4):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-03-13") + pd.to_timedelta(rng.integers(0, days * 86400, rows), "s")
    trips = {"started_at": start, "ended_at": start + pd.to_timedelta(rng.integers(60, 3000, rows), "s")}
    for end in ("start", "end"):
        trips[f"{end}_lat"] = rng.uniform(49.998, 50.032, rows).round(4) + 5e-5
        trips[f"{end}_lng"] = rng.uniform(9.998, 10.042, rows).round(4) + 5e-5
    return pd.DataFrame(trips).assign(ride_id=[f"R{i}" for i in range(rows)])


def messy_city(seed):
    trips = city(seed)
    trips.loc[:9, ["start_lat", "start_lng"]] = 0
    trips.loc[10:19, "started_at"] = pd.NaT
    trips.loc[20:22, "started_at"] = pd.Timestamp("2088-01-01")
    trips.loc[30:59, ["start_lat", "start_lng"]] = 34.0, -118.2
    return pd.concat([trips, trips[100:150]], ignore_index=True)


def assert_same(left, right):
    np.testing.assert_array_equal(left.counts, right.counts)
    np.testing.assert_array_equal(left.observed, right.observed)
    assert (left.start, left.layout.to_json()) == (right.start, right.layout.to_json())
    assert left.report.dropped == right.report.dropped


def test_counts_match_a_histogram():
    trips = city()
    demand = read_demand(trips, "1h", **GRID)
    assert demand.channels == ("pickups", "dropoffs")
    assert demand.period == (pd.Timestamp("2024-03-13"), pd.Timestamp("2024-03-17"))
    for channel, end in enumerate(("start", "end")):
        hours = (trips[f"{end}ed_at"] - demand.start) // pd.Timedelta("1h") + 0.5
        points = np.c_[hours, trips[f"{end}_lat"], trips[f"{end}_lng"]]
        expected, _ = np.histogramdd(points, (96, 3, 4), [(0, 96), (50, 50.03), (10, 10.04)])
        np.testing.assert_array_equal(demand.values[..., channel], expected)


def test_a_point_on_an_edge_belongs_to_the_cell_that_begins_there():
    trips = pd.DataFrame(
        {"time": "2024-03-13 08:00", "lat": [50.0, 50.01, 50.03], "lon": [10.0, 10.03, 10.0]}
    )
    for frame in (trips, trips.astype({"lat": "float32", "lon": "float32"})):
        demand = read_demand(frame, **GRID)
        assert np.argwhere(demand.values[0, ..., 0]).tolist() == [[0, 0], [1, 3]]
        assert demand.report.dropped == {"outside the bounds": 1}


def test_strays_are_counted_and_stretch_nothing():
    demand = read_demand(messy_city(0))
    assert demand.report.dropped == {
        "no readable time": 10,
        "repeated trip id": 50,
        "outside the period": 3,
        "no position": 10,
        "outside the bounds": 30,
    }
    assert (len(demand), demand.layout.shape) == (192, (6, 5))
    south, north = demand.layout.bounds[1::2]
    assert (north - south) / 6 * 111_195 == pytest.approx(700, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_order_files_and_format_change_nothing(seed, tmp_path):
    trips = messy_city(seed)
    demand = read_demand(trips)
    assert demand.report.read == len(trips)
    assert demand.report.kept == demand.counts[..., 0].sum()
    shuffled = trips.sample(frac=1, random_state=seed)
    shuffled.to_parquet(tmp_path / "all.parquet")
    shuffled[:700].to_csv(
        tmp_path / "part1.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M:%S"
    )
    shuffled[700:2000].rename(columns=str.upper).iloc[:, ::-1].to_csv(tmp_path / "part2.csv.gz")
    shuffled[2000:].to_parquet(tmp_path / "part3.parquet")
    shuffled[:0].to_csv(tmp_path / "part4.csv")
    for source in (tmp_path / "all.parquet", tmp_path / "part*"):
        assert_same(read_demand(source), demand)


def test_identical_rows_and_renumbered_trips_are_separate_trips():
    trips = city()
    once = read_demand(trips, **GRID)
    np.testing.assert_array_equal(
        read_demand(pd.concat([trips] * 2).drop(columns="ride_id"), **GRID).counts, 2 * once.counts
    )
    assert_same(
        read_demand(trips.assign(ride_id=trips["started_at"].rank(method="first") % 1000), **GRID), once
    )


@pytest.mark.parametrize("key", [[], ["start_lat", "start_lng", "ended_at"]])
def test_trips_that_several_files_hold_count_once(tmp_path, key):
    trips = city().drop(columns=["ride_id", *key]).assign(station=np.arange(3000) % 5)
    whole, days = read_demand(trips), trips["started_at"].dt.day
    (tmp_path / "parts").mkdir()
    trips.to_csv(tmp_path / "month.csv", index=False, quoting=1)
    trips[:1800].to_csv(tmp_path / "parts/month_1.csv")
    trips[1800:].to_parquet(tmp_path / "parts/month_2.parquet")
    trips[days <= 15].to_csv(tmp_path / "early.csv")
    trips[days >= 15].to_csv(tmp_path / "late.csv")
    for source in (tmp_path, [tmp_path / "early.csv", tmp_path / "late.csv"]):
        demand = read_demand(source)
        np.testing.assert_array_equal(demand.counts, whole.counts)
        assert demand.report.kept == whole.report.kept


@pytest.mark.parametrize("rounding", ["min", "h"])
def test_two_operators_trips_that_share_times_and_zones_all_count(tmp_path, rounding):
    for seed, rows in enumerate((3000, 300, 3000)):
        times = city(seed, rows, days=1)["started_at"].dt.floor(rounding)
        pd.DataFrame({"time": times, "zone": 1}).to_csv(tmp_path / f"{seed}.csv", index=False)
    assert read_demand(tmp_path, missing="zero").counts.sum() == 6300


def test_a_second_city_too_far_for_one_grid_is_refused():
    far = city(1, 300).eval("start_lat = start_lat + 4")
    with pytest.raises(InputError, match="another city, around latitude 54"):
        read_demand(pd.concat([city(), far]).drop(columns="ride_id"))


def test_like_reads_the_next_file_as_the_first_was(tmp_path):
    hours = pd.date_range("2024-03-01", "2024-04-03", freq="h", inclusive="left")
    table = pd.DataFrame({"Début": hours.strftime("%d/%m/%Y %H:%M"), "zone": "é", "trips": 1, "riders": 7})
    table[:-24].to_csv(tmp_path / "march.csv", index=False, encoding="cp1252")
    table[-24:].to_csv(tmp_path / "night.csv", index=False, encoding="cp1252")
    first = read_demand(
        tmp_path / "march.csv", columns={"time": "Début", "count": "riders"}, encoding="cp1252"
    )
    night = read_demand(tmp_path / "night.csv", like=first)
    assert (night.start, night.counts.sum()) == (pd.Timestamp("2024-04-02"), 7 * 24)
    assert night.reading == first.reading
    assert read_demand(table.rename(columns={"Début": "time"}), like=first).counts.mean() == 7
    with pytest.raises(InputError, match="no column 'riders'"):
        read_demand(table.drop(columns="riders"), like=first)


def test_only_a_named_user_column_removes_repeats_and_spam():
    rows = [("a", "08:01", 50.001), ("a", "08:20", 50.002), ("a", "08:25", 50.025), ("a", "08:31", 50.001)]
    rows += [(None, "08:01", 50.001)] * 6 + [("bot", f"08:0{i}", 50.015) for i in range(5)]
    trips = pd.DataFrame(rows, columns=["user", "time", "lat"]).assign(date="2024-03-13", lon=10.001)
    options = GRID | {"missing": "zero", "max_daily_requests": 4}
    assert read_demand(trips, **options).report.kept == 15
    with pytest.warns(DataWarning, match="Many rows"):
        demand = read_demand(trips, columns={"user": "user"}, **options)
    assert demand.values[:, :, 0, 0].tolist() == [[7, 0, 1], [1, 0, 0]]
    assert demand.report.dropped == {"user with over 4 requests that day": 5, "repeated request": 1}


def test_like_reuses_the_grid_step_and_channels():
    first = read_demand(city(), "1h", columns={"end_time": None}, timezone="Europe/Berlin", holidays="de-by")
    second = read_demand(city(1).assign(start_lat=50.01), like=first)
    assert second.layout.to_json() == first.layout.to_json()
    assert (second.channels, second.layout.holidays) == (("pickups",), "DE-BY")
    with pytest.raises(InputError, match="like= counts pickups, dropoffs"):
        read_demand(city().drop(columns="ended_at"), like=read_demand(city()))


def test_like_refuses_another_clock():
    trips = city(rows=200)
    in_utc = trips.assign(started_at=trips["started_at"].dt.tz_localize("UTC"))
    by_zone = in_utc[["started_at"]].assign(zone=1)
    with pytest.raises(InputError, match="timezone="), pytest.warns(DataWarning):
        read_demand(by_zone, like=read_demand(trips[["started_at"]].assign(zone=1)))
    assert read_demand(in_utc, like=read_demand(in_utc, timezone="UTC")).timezone == "UTC"
    with pytest.raises(InputError, match="timezone="):
        read_demand(trips, like=read_demand(trips, timezone="Europe/Berlin"), timezone="Asia/Tokyo")


def test_empty_end_columns_make_no_channel():
    assert read_demand(city().assign(end_lat=None, end_lng=None)).channels == ("pickups",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell_size": 0.01}, "metres"),
        ({"cell_size": 10, "bounds": (0, 40, 20, 60)}, "the limit is 100,000"),
        ({"shape": (300, 300), "step": "1min", "end": "2024-04-01"}, "the limit is 1,000,000,000"),
        ({"end": "2999-01-01"}, "the limit is 2,000,000"),
        ({"shape": (3, 4), "cell_size": 500}, "not both"),
        ({"shape": 12}, r"\(rows, cols\)"),
        ({"bounds": (10.04, 50, 10, 50.03)}, "west, south, east, north"),
        ({"bounds": (50, 10, 50.03, 10.04)}, "trips lie around latitude 50.0.*swapped"),
        ({"start": "2025-01-01"}, "rows run from 2024-03-13"),
        ({"step": "7min"}, "divide a day"),
        ({"missing": "drop"}, "'auto', 'zero'"),
        ({"holidays": "America"}, "not a country code"),
        ({"like": "model.kst"}, "load"),
        ({"like": Demand.from_array(np.ones((2, 2, 2)), "2024-01-01")}, "no bounds"),
        ({"regions": "stations", "cell_size": 500}, "Leave one out"),
        ({"columns": {"lat": None}}, "looks like 'lat'"),
    ],
)
def test_bad_options_name_the_mend(options, message):
    with pytest.raises(InputError, match=message):
        read_demand(city(rows=200), **options)


def test_arrays_load_no_reader_and_readers_no_keras():
    script = (
        "import sys, keras_st; keras_st.Demand;"
        "assert not {'duckdb', 'shapely', 'holidays'} & set(sys.modules);"
        "keras_st.read_demand; assert not {'keras', 'tensorflow', 'shapely'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_epoch_numbers_that_keep_the_citys_night_are_not_moved(real_data):
    trips = pd.read_csv(real_data / "trips/chicago_taxi_epoch.csv")
    local = pd.to_datetime(trips["trip_start_timestamp"], unit="s").dt.tz_localize(
        "America/Chicago", "NaT", "NaT"
    )
    true_epoch = trips.assign(trip_start_timestamp=(local - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
    published, moved = (read_demand(table, "1h", shape=(1, 1)) for table in (trips, true_epoch))
    assert (published.timezone, moved.timezone) == ("UTC", "America/Chicago")
    assert published.period == moved.period


def test_the_uber_reference_grid(real_data):
    path = real_data / "trips/large_uber_nyc_2014-04_05.parquet"
    demand = read_demand(path, bounds=(-74.02, 40.68, -73.92, 40.82), shape=(14, 10))
    assert (len(demand), demand.counts.sum(), demand.counts.max()) == (2928, 1_067_996, 167)
    assert demand.observed.all()


@pytest.mark.parametrize(
    ("name", "rows", "first_day", "channels"),
    [
        ("tlc_yellow_2014-01.csv", 98, "2014-01-09", 2),
        ("tlc_yellow_2015-01.csv", 1999, "2015-01-01", 2),
        ("tlc_green_2015-01.csv", 99, "2015-01-01", 2),
        ("tlc_yellow_2020-07.csv", 266, "2020-06-30", 2),
        ("tlc_green_2025-11.parquet", 46_912, "2025-11-01", 2),
        ("uber_2014-04.csv", 3000, "2014-04-01", 1),
        ("citibike_jc_2017-01.csv", 2000, "2017-01-01", 2),
        ("citibike_jc_2017-11.csv", 2000, "2017-11-01", 2),
        ("citibike_jc_2021-02.csv", 2000, "2021-02-03", 2),
        ("divvy_2021-01.csv", 2000, "2021-01-01", 2),
        ("divvy_2021-02_spreadsheet.csv", 1000, "2021-02-01", 2),
        ("capitalbikeshare_2021-01.csv", 1000, "2021-01-01", 2),
        ("chicago_taxi_portal.csv", 31, "2013-08-16", 2),
        ("chicago_taxi_epoch.csv", 2000, "2013-01-01", 1),
        ("seoul_bike_2017-09.csv", 999, "2017-09-01", 2),
    ],
)
def test_published_layouts_need_no_options(real_data, name, rows, first_day, channels):
    demand = read_demand(real_data / "trips" / name)
    assert (demand.report.read, f"{demand.start:%F}", len(demand.channels)) == (rows, first_day, channels)
    assert demand.report.kept > 0.94 * rows
