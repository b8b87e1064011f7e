import json

import numpy as np
import pandas as pd
import pytest

from keras_st import DataWarning, InputError, read_demand

TIMES = pd.date_range("2024-03-13", periods=72, freq="1h")
COUNTS = np.random.default_rng(0).poisson(3, (72, 3))
LONG = pd.DataFrame({"hour": TIMES.repeat(3), "zone": [4, 8, 15] * 72, "trips": COUNTS.ravel()})


def test_a_long_table_keeps_its_step_and_omitted_rows_are_zero():
    demand = read_demand(LONG[LONG["trips"] > 0].sample(frac=1, random_state=0))
    np.testing.assert_array_equal(demand.counts[..., 0], COUNTS)
    assert (demand.step, demand.observed.all()) == (pd.Timedelta("1h"), True)
    np.testing.assert_array_equal(read_demand(LONG, "1D").counts[..., 0], COUNTS.reshape(3, 24, 3).sum(1))
    with pytest.raises(InputError, match="step='60min'"):
        read_demand(LONG, "30min")


def test_a_day_of_zeros_is_known_and_a_day_of_blanks_is_not():
    second_day = LONG["hour"].dt.day == 14
    assert read_demand(LONG.assign(trips=LONG["trips"].mask(second_day, 0))).observed.all()
    with pytest.warns(DataWarning, match="72 dropped: count missing"):
        demand = read_demand(LONG.assign(trips=LONG["trips"].mask(second_day)))
    np.testing.assert_array_equal(demand.observed, TIMES.day != 14)


def test_several_columns_of_counts_are_channels():
    demand = read_demand(LONG.assign(bikes=2 * LONG["trips"]), columns={"count": ["bikes", "trips"]})
    assert demand.channels == ("bikes", "trips")
    np.testing.assert_array_equal(demand.counts, np.stack([2 * COUNTS, COUNTS], 2))


@pytest.mark.parametrize("name", ["fahrten", "target", "y", "Ridership"])
@pytest.mark.parametrize("series", ["zone", "item_id", "Zählstelle"])
def test_counts_are_known_by_their_regular_times(name, series):
    table = LONG.assign(
        zone="Z" + LONG["zone"].astype(str).str.zfill(2), price=2.5, band=pd.cut(LONG.index, 3)
    )
    demand = read_demand(table.rename(columns={"trips": name, "zone": series, "hour": "Zeitraum"}))
    np.testing.assert_array_equal(demand.counts[..., 0], COUNTS)


def test_one_series_may_fill_the_first_rows(tmp_path):
    times = pd.date_range("2024-01-01", periods=2100, freq="h")
    table = pd.concat(
        pd.DataFrame({"time": times, "Ort": name, "Räder": n}) for name, n in (("é", 2), ("b", 5))
    )
    table.iloc[-2101, 1] = "e\u0301"
    table.to_csv(tmp_path / "counts.csv", index=False)
    for source in (table, tmp_path / "counts.csv"):
        assert read_demand(source).counts.mean(0).tolist() == [[5], [2]]


def test_unclear_counts_are_refused_with_the_likely_column():
    table = LONG.rename(columns={"trips": "fahrten"})
    kinds = pd.concat([table.assign(ticket="day"), table.assign(ticket="month")])
    for unclear in (table.assign(umstiege=table["fahrten"] // 3), kinds):
        with pytest.raises(InputError, match="'count': 'fahrten'"):
            read_demand(unclear)
    assert read_demand(table, columns={"count": None}).counts.sum() == len(table)


def test_trips_with_rounded_times_stay_trips():
    trips = LONG.loc[LONG.index.repeat(LONG["trips"]), ["hour", "zone"]]
    trips["passengers"] = np.random.default_rng(0).integers(1, 4, len(trips))
    np.testing.assert_array_equal(read_demand(trips).counts[..., 0], COUNTS)


@pytest.mark.parametrize("place", [{"zone": 60}, {"lat": 900, "lon": 900}])
def test_sparse_trips_with_rounded_times_stay_trips(place):
    rng = np.random.default_rng(0)
    trips = pd.DataFrame({"time": rng.choice(TIMES, 500), "passengers": rng.integers(1, 4, 500)})
    trips = trips.assign(**{name: 50 + rng.integers(0, size, 500) / 1e4 for name, size in place.items()})
    assert read_demand(trips).report.columns.get("count") is None


def test_flows_between_zones_are_counts():
    flows = pd.concat(LONG.assign(destination_zone=end) for end in (1, 2))
    flows = flows.rename(columns={"zone": "origin_zone", "trips": "viajes"}).query("viajes > 3")
    with pytest.warns(DataWarning, match="added up"):
        assert read_demand(flows).counts.sum() == flows["viajes"].sum()


def test_a_wide_table_without_its_total_and_covariates(tmp_path):
    wide = pd.DataFrame(COUNTS, TIMES, ["North St", "101", "Temple"]).astype("Int64")
    wide = wide.assign(Bridge=COUNTS.sum(1), hour=TIMES.hour, degrees=np.linspace(0.1, 9.8, 72))
    wide.iloc[5, 0] = None
    wide.to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    wide.to_parquet(tmp_path / "wide.parquet")
    for source in (wide, tmp_path / "wide.csv", tmp_path / "wide.parquet"):
        demand = read_demand(source)
        assert demand.regions["id"].tolist() == ["101", "North St", "Temple"]
        assert np.argwhere(~demand.known).tolist() == [[5, 1]]
        np.testing.assert_array_equal(demand.counts[..., 0], COUNTS[:, [1, 0, 2]] * demand.known)
    night = read_demand(wide[-2:].assign(Temple=None, Quay=4), like=demand)
    assert night.regions["id"].tolist() == ["101", "North St", "Temple", "Quay"]
    assert night.known.all(0).tolist() == [True, True, False, True]


def test_two_counters_with_one_name_are_refused():
    with pytest.raises(InputError, match="several columns named 'Quay'"):
        read_demand(pd.DataFrame(COUNTS, TIMES, ["Quay", "Quay", "Park"]))


def test_a_single_series():
    for table in (
        pd.DataFrame({"ds": TIMES, "y": COUNTS[:, 0]}),
        pd.DataFrame({"Bridge": COUNTS[:, 0]}, TIMES),
    ):
        demand = read_demand(table)
        np.testing.assert_array_equal(demand.counts[:, :, 0], COUNTS[:, :1])
        assert read_demand(table[-1:], like=demand).counts.item() == COUNTS[-1, 0]
    trips = pd.DataFrame({"time": TIMES.repeat(COUNTS[:, 0])})
    assert read_demand(trips, columns={"region": None}).counts.sum() == COUNTS[:, 0].sum()


@pytest.mark.parametrize("every", ["7D", "MS", "2D"])
def test_steps_over_a_day_are_refused(every):
    with pytest.raises(InputError, match="weekly or monthly"):
        read_demand(pd.DataFrame({"date": pd.date_range("2024", periods=9, freq=every), "zone": 1, "n": 70}))


def test_blank_counts_are_unknown_for_their_region_and_step():
    table = LONG.assign(trips=LONG["trips"].mask(LONG.index == 4).mask(LONG.index == 30, -1))
    assert np.argwhere(~read_demand(table).known).tolist() == [[1, 1], [10, 0]]
    coarse = read_demand(table, "2h")
    assert np.argwhere(~coarse.known).tolist() == [[0, 1], [5, 0]]
    assert not coarse.counts[~coarse.known].any()
    assert read_demand(table, missing="zero").known.all()


def test_an_absurd_count_is_refused():
    with pytest.raises(InputError, match=r"'trips'.* has 1e\+39"):
        read_demand(LONG.assign(trips=LONG["trips"].astype(float).mask(LONG.index == 4, 1e39)))


def test_daily_counts_stamped_in_utc_keep_their_days():
    days = pd.date_range("2024-03-01", periods=20, tz="UTC")
    demand = read_demand(pd.DataFrame({"date": days, "zone": 1, "lat": 40.7, "lon": -74.0, "trips": 9}))
    assert demand.times.equals(days.tz_localize(None))


def test_repeated_keys_are_added_with_a_warning():
    with pytest.warns(DataWarning, match="added up"):
        assert read_demand(pd.concat([LONG, LONG])).counts.sum() == 2 * COUNTS.sum()


@pytest.mark.parametrize("layout", ["from the south", "from the north", "rows run east", "no geo"])
def test_a_libcity_grid_is_turned_by_its_polygons(tmp_path, layout):
    values = np.random.default_rng(0).poisson(5, (72, 2, 3, 2))
    cells, states = [], []
    for y, x in np.ndindex(2, 3):
        row, col = {"from the north": (1 - y, x), "rows run east": (x, y)}.get(layout, (y, x))
        ring = [
            [10 + (x + dx) / 100, 50 + (y + dy) / 100] for dx, dy in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
        ]
        cells.append(
            {
                "geo_id": len(cells),
                "type": "Polygon",
                "coordinates": json.dumps([ring]),
                "row_id": row,
                "column_id": col,
            }
        )
        fixed = {
            "dyna_id": None,
            "type": "state",
            "time": TIMES.strftime("%FT%TZ"),
            "row_id": row,
            "column_id": col,
        }
        states.append(
            pd.DataFrame(fixed | {"inflow": values[:, y, x, 0], "outflow": values[:, y, x, 1], "other": 1})
        )
    pd.concat(states).sample(frac=1, random_state=0).to_csv(tmp_path / "CITY.grid", index=False)
    (tmp_path / "config.json").write_text(json.dumps({"info": {"data_col": ["inflow", "outflow"]}}))
    if layout != "no geo":
        pd.DataFrame(cells).to_csv(tmp_path / "CITY.geo", index=False)
    for source in (tmp_path, tmp_path / "CITY.grid"):
        demand = read_demand(source, timezone="Asia/Shanghai")
        np.testing.assert_array_equal(demand.values, values)
        assert (demand.start, demand.channels) == (TIMES[0], ("inflow", "outflow"))
        assert demand.layout.bounds == (None if layout == "no geo" else pytest.approx((10, 50, 10.03, 50.02)))


def test_libcity_states_of_places(tmp_path):
    states = {
        "dyna_id": 0,
        "type": "state",
        "time": LONG["hour"].dt.strftime("%FT%TZ"),
        "entity_id": LONG["zone"],
    }
    pd.DataFrame(states | {"flow": LONG["trips"]}).to_csv(tmp_path / "CITY.dyna", index=False)
    places = {"geo_id": [15, 8, 4], "type": "Point", "coordinates": ["[10.1,50.1]", "[10.2,50.2]", "[]"]}
    pd.DataFrame(places).to_csv(tmp_path / "CITY.geo", index=False)
    demand = read_demand(tmp_path)
    np.testing.assert_array_equal(demand.counts[..., 0], COUNTS[:, ::-1])
    np.testing.assert_array_equal(demand.regions["lat"], [50.1, 50.2, np.nan])
