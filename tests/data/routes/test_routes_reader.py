import json

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.routes.roads import MAX_ROUTE_LINKS
from keras_st.data.routes.sample import sample_routes

SAMPLE = sample_routes(days=1, trips_per_day=60, size=4)
LINKS = pd.DataFrame({"link": ["a", "b", "c"], "from_node": [1, 2, 3], "to_node": [2, 3, 1], "length_m": 120})
ROWS = pd.DataFrame(
    [
        (7, 0, "a", "2024-03-04 08:00:00", 10),
        (7, 1, "b", "2024-03-04 08:00:10", 200),
        (8, 0, "a", "2024-03-04 08:01:00", 20),
        (9, 0, "a", "2024-03-04 08:01:30", 60),
    ],
    columns=["trip", "seq", "link", "enter_time", "seconds"],
)


def changed(row, **values):
    rows = ROWS.astype(object)
    rows.loc[row, list(values)] = list(values.values())
    return rows


def test_conditions_are_binned_by_when_they_were_known():
    conditions = kst.read_routes(ROWS, LINKS).conditions()
    assert conditions[["link", "time"]].astype(str).to_numpy().tolist() == [
        ["a", "2024-03-04 08:00:00"],
        ["b", "2024-03-04 08:05:00"],
    ]
    # 12, 6 and 2 m/s; the mean time of 30 s gives 4 m/s.
    np.testing.assert_allclose(conditions.iloc[:, 2:], [[6, 12, 2, 4, 3], [0.6, 0.6, 0.6, 0.6, 1]], 1e-6)


def test_conditions_equal_a_plain_groupby():
    routes = sample_routes(days=1, trips_per_day=900, size=3)
    rows = routes.traversals.merge(routes.links)
    known = rows["enter_time"] + pd.to_timedelta(rows["seconds"] + 120, "s").dt.round("us")
    speeds = (rows["length_m"] / rows["seconds"]).groupby([rows["link"], known.dt.floor("5min")])
    statistics = ["median", "max", "min", "count"]
    np.testing.assert_allclose(routes.conditions()[statistics], speeds.agg(statistics), rtol=1e-5)


def test_until_cuts_by_when_a_traversal_was_known():
    routes = kst.read_routes(ROWS, LINKS)
    assert len(routes.until("2024-03-04 08:02:10")) == 0
    early, late = routes.until("2024-03-04 08:04"), routes.since("2024-03-04 08:04")
    assert early.trips[["trip", "whole"]].to_numpy().tolist() == [[7, False], [8, True]]
    assert late.traversals[["trip", "link"]].to_numpy().tolist() == [[7, "b"], [9, "a"]]
    assert len(early) + len(late) == len(routes) == 3
    assert len(kst.read_routes(ROWS, LINKS, known_after="0s").until("2024-03-04 08:00:11")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_row_order_files_and_format_change_nothing(seed, tmp_path):
    rows = SAMPLE.traversals.sample(frac=1, random_state=seed)
    rows[:100].to_csv(tmp_path / "rows1.csv", index=False, sep=";")
    rows[90:].to_parquet(tmp_path / "rows2.parquet")
    lists = {axis: SAMPLE.links[axis].map(lambda line: json.dumps(line.tolist())) for axis in ("lon", "lat")}
    SAMPLE.links.assign(**lists).to_csv(tmp_path / "links.csv", index=False)
    routes = kst.read_routes(tmp_path / "rows*", tmp_path / "links.csv", trips=SAMPLE.trips)
    pd.testing.assert_frame_equal(routes.traversals, SAMPLE.traversals)
    pd.testing.assert_frame_equal(routes.trips, SAMPLE.trips, check_categorical=False)
    np.testing.assert_allclose(routes.roads.polylines[0], SAMPLE.roads.polylines[0])
    assert (routes.report.read, routes.report.dropped) == (len(rows) + 10, {"repeated row": 10})


def test_other_layouts_give_the_same_traversals():
    clean = kst.read_routes(ROWS, LINKS).traversals
    exits = clean["enter_time"] + pd.to_timedelta(clean["seconds"], "s")
    layouts = [
        (clean.drop(columns=["seq", "seconds"]).assign(exit_time=exits), None),
        (clean.assign(enter_time=clean.groupby("trip")["enter_time"].transform("min")), None),
        (clean.rename(columns={"trip": "fare", "seconds": "took"}), {"trip": "fare", "seconds": "took"}),
    ]
    for rows, columns in layouts:
        pd.testing.assert_frame_equal(kst.read_routes(rows, LINKS, columns=columns).traversals, clean)
    pd.testing.assert_frame_equal(kst.read_routes(ROWS).traversals, clean)


def test_lengths_come_from_wkt():
    links = LINKS.drop(columns="length_m").assign(geometry="LINESTRING (10 60, 10.002 60, 10.002 60.001)")
    np.testing.assert_allclose(kst.read_routes(ROWS, links).links["length_m"], 2 * 111.195, rtol=1e-4)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"link": "z"}, "Trip 7 has a link that is not in links=, at link z"),
        ({"link": "c"}, "Trip 7 has a link that does not start where the last one ends, at link c"),
        ({"seconds": -1}, "Trip 7 has a negative time, at link b"),
        ({"seconds": 1e9}, "Trip 7 has a time of over a day"),
        ({"seq": 0}, "Trip 7 has a seq that it has used before"),
    ],
)
def test_a_bad_trip_is_named_or_on_request_dropped(values, message):
    with pytest.raises(kst.InputError, match=message):
        kst.read_routes(changed(1, **values), LINKS)
    with pytest.warns(kst.DataWarning, match="2 dropped"):
        assert kst.read_routes(changed(1, **values), LINKS, bad_trips="drop").trips["trip"].tolist() == [8, 9]


@pytest.mark.parametrize("column", ["seq", "link", "enter_time", "seconds"])
def test_a_blank_value_drops_its_whole_trip(column):
    with pytest.warns(kst.DataWarning, match="2 dropped: trip with a blank"):
        assert kst.read_routes(changed(1, **{column: None}), LINKS).trips["trip"].tolist() == [8, 9]


def test_a_route_over_the_limit_is_refused():
    rows = pd.DataFrame({"trip": 1, "link": range(MAX_ROUTE_LINKS + 1), "time": "2024-03-04", "seconds": 1})
    with pytest.raises(kst.InputError, match="more than 2,000 links"):
        kst.read_routes(rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"links": LINKS.assign(link=["a", "b", "b"])}, "repeated ids: b"),
        ({"links": LINKS.assign(length_m=[1, -1, 1])}, "Links b have a blank, unreadable or negative length"),
        ({"links": LINKS.drop(columns="to_node")}, "from_node but not the other end"),
        ({"links": LINKS.assign(lon="[40, 41]", lat="[-120, -121]")}, "not WGS84"),
        ({"trips": pd.DataFrame({"trip": [1], "driver": [1]})}, "has none of the trips"),
        ({"trips": pd.DataFrame({"trip": [7, 7], "driver": [1, 2]})}, "several drivers for trips 7"),
        ({"known_after": 120}, "not a duration"),
        ({"columns": {"secs": "seconds"}}, "Did you mean 'seconds'"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(kst.InputError, match=message):
        kst.read_routes(ROWS, **{"links": LINKS} | arguments)
