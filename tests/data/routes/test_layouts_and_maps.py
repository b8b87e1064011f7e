import json

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.routes.lines import line_points
from keras_st.data.routes.osm import read_osm
from keras_st.data.routes.sample import sample_routes
from tests.data.routes.test_matching import fixes_of

pytestmark = pytest.mark.filterwarnings("ignore::keras_st.DataWarning")

START = pd.Timestamp("2024-03-14 08:00")
CITY = sample_routes(days=1, trips_per_day=40, size=5)
# Eight blocks of 168 m along a parallel in Porto, each stored once.
LONS = -8.62 + 0.002 * np.arange(9)
STREET = pd.DataFrame({"id": range(8), "source": range(8), "target": range(1, 9), "oneway": False}).assign(
    geometry=[f"LINESTRING ({LONS[at]:.3f} 41.15, {LONS[at + 1]:.3f} 41.15)" for at in range(8)]
)
EAST = pd.DataFrame({"trip": 1, "lon": -8.6195 + 0.001 * np.arange(16), "lat": 41.15002}).assign(
    time=START + pd.to_timedelta(10 * np.arange(16), "s")
)
BOTH_WAYS = pd.concat([EAST, EAST.assign(trip=2, lon=EAST["lon"].to_numpy()[::-1])])
RECORD = {
    "tpep_pickup_datetime": "2024-03-14 08:00:00",
    "tpep_dropoff_datetime": "2024-03-14 08:01:30",
    "pickup_longitude": -8.6199,
    "pickup_latitude": 41.1501,
    "dropoff_longitude": -8.6141,
    "dropoff_latitude": 41.1499,
}


def links_by_trip(routes):
    return routes.traversals.groupby("trip")["link"].agg(list).to_dict()


@pytest.mark.parametrize(
    "cell",
    [
        "[[1.5,2],[3,-4]]",
        "[(1.5, 2), (3, -4)]",
        "SRID=4326;LINESTRING Z (1.5 2 9, 3 -4 9)",
        '{"bbox": [0, 0, 9, 9], "type": "LineString", "coordinates": [[1.5, 2, 0], [3, -4, 0]]}',
        {"type": "LineString", "coordinates": [[1.5, 2], [3, -4]]},
        [{"lat": 2, "lng": 1.5}, {"longitude": 3, "latitude": -4}],
        json.dumps([{"lat": 2, "lon": 1.5}, {"lat": -4, "lon": 3}]),
        np.array([np.array([1.5, 2]), np.array([3, -4]), None], object)[:2],
    ],
)
def test_a_line_is_read_in_any_notation(cell):
    assert line_points(cell).tolist() == [[1.5, 2], [3, -4]]


def test_a_trip_record_has_a_path_and_a_total_but_no_link_times():
    routes = kst.read_routes(pd.DataFrame([RECORD]), network=STREET)
    assert links_by_trip(routes) == {0: ["0", "1", "2"]}
    assert (routes.trips["departure"][0], routes.trips["seconds"][0]) == (START, pytest.approx(90))
    assert routes.traversals["seconds"].isna().all()
    assert routes.conditions().empty
    # Nothing of it is known until two minutes after its arrival.
    assert [len(routes.until(f"2024-03-14 08:03:{second}").log) for second in (29, 31)] == [0, 3]


def test_bad_trip_records_are_dropped_and_counted(tmp_path):
    faults = {
        "blank or unreadable value": {"pickup_longitude": 0, "pickup_latitude": 0},
        "repeated row": {},
        "an arrival that is not after the departure": {"tpep_dropoff_datetime": "2024-03-14 07:59:00"},
        "a time of over a day": {"tpep_dropoff_datetime": "2024-03-16 08:00:00"},
        "an end over 1,000 m from any road": {"dropoff_latitude": 41.2},
        "both ends at one junction": {"dropoff_longitude": -8.6198},
        "an impossible speed, outside 1 to 200 km/h": {"tpep_dropoff_datetime": "2024-03-14 08:00:05"},
    }
    pd.DataFrame([RECORD, *(RECORD | fault for fault in faults.values())]).to_csv(tmp_path / "trips.csv")
    routes = kst.read_routes(pd.read_csv(tmp_path / "trips.csv", index_col=0), network=STREET)
    assert routes.report.dropped == dict.fromkeys(faults, 1)
    assert kst.read_routes(tmp_path / "trips.csv", network=STREET).report.dropped == routes.report.dropped
    with pytest.raises(kst.InputError, match=r"(?s)No trip is left.*over 1,000 m"):
        kst.read_routes(pd.DataFrame([RECORD | {"dropoff_latitude": 41.2}]), network=STREET)


def test_portos_polylines_are_fixes_fifteen_seconds_apart(tmp_path):
    line = json.dumps(EAST[["lon", "lat"]][:8].round(5).to_numpy().tolist())
    rows = pd.DataFrame(
        {"TRIP_ID": ["T0", "T1"], "TAXI_ID": 9, "TIMESTAMP": 1400054700, "POLYLINE": [line, "[]"]}
    )
    rows.to_csv(path := tmp_path / "train.csv", index=False)
    routes = kst.read_routes(path, network=STREET)
    assert links_by_trip(routes) == {"T0": ["1", "2"]}
    np.testing.assert_allclose(routes.traversals["seconds"], 30, atol=0.01)
    assert routes.trips["departure"][0] == pd.Timestamp("2014-05-14 09:05:22.5")  # Lisbon's summer time.
    assert routes.report.dropped == {"fewer than two readable points": 1}

    other = rows.rename(columns={"POLYLINE": "path"})
    with pytest.raises(kst.InputError, match="fix_every="):
        kst.read_routes(other, network=STREET)
    assert kst.read_routes(other, network=STREET, fix_every="5s").trips["seconds"][0] == pytest.approx(20)
    drawn = kst.read_routes(other.assign(seconds=70), network=STREET)
    assert drawn.trips["seconds"][0] == pytest.approx(40)
    assert drawn.conditions().empty


def test_two_way_roads_that_are_stored_once_get_a_reverse():
    found = links_by_trip(kst.read_routes(BOTH_WAYS, network=STREET))
    assert found == {1: [f"{at}" for at in range(1, 7)], 2: [f"{at}:reverse" for at in range(6, 0, -1)]}
    for oneway, trips in (("yes", [1]), ("-1", [2])):
        assert (
            kst.read_routes(BOTH_WAYS, network=STREET.assign(oneway=oneway)).trips["trip"].tolist() == trips
        )
    assert "No link has a reverse" in str(
        kst.read_routes(BOTH_WAYS, network=STREET.drop(columns="oneway")).report
    )


def test_nodes_opposite_to_their_geometry_are_refused():
    with pytest.raises(kst.InputError, match="polylines of joined links do not meet"):
        kst.read_routes(BOTH_WAYS, network=STREET.rename(columns={"source": "target", "target": "source"}))


@pytest.mark.parametrize("name", ["edges.shp", "city.gpkg", "roads.geojson"])
def test_a_map_file_is_a_network(name, tmp_path):
    import geopandas

    edges = geopandas.GeoDataFrame(
        STREET[["oneway"]], geometry=geopandas.GeoSeries.from_wkt(STREET["geometry"], crs=4326)
    )
    if name.endswith("gpkg"):  # As OSMnx saves one.
        edges.set_geometry(edges.representative_point()).to_file(tmp_path / name, layer="nodes")
        edges = edges.assign(u=STREET["source"], v=STREET["target"])
    edges.to_crs(3763).to_file(tmp_path / name, layer="edges")
    found, expected = (kst.read_routes(BOTH_WAYS, network=network) for network in (tmp_path / name, STREET))
    assert links_by_trip(found) == links_by_trip(expected)
    np.testing.assert_allclose(found.traversals["seconds"], 20, atol=0.01)


def test_lines_that_are_not_split_at_junctions_are_refused():
    crossing = pd.DataFrame({"wkt": [f"LINESTRING ({lon} 41.1, {lon + 0.01} 41.2)" for lon in LONS]})
    with pytest.raises(kst.InputError, match="seldom meet at their ends"):
        kst.read_routes(BOTH_WAYS, network=crossing)


def test_a_trip_id_that_repeats_daily_is_a_trip_each_day():
    days = [pd.Timedelta(days=day) for day in range(3)]
    routes = kst.read_routes(pd.concat(EAST.assign(time=EAST["time"] + day) for day in days), network=STREET)
    assert routes.trips[["trip", "links"]].to_numpy().tolist() == [[1, 6]] * 3
    assert not routes.report.dropped
    for rows in (routes.traversals, routes.traversals.drop(columns="seq")):
        again = kst.read_routes(rows.sample(frac=1, random_state=0), routes.links)
        pd.testing.assert_frame_equal(again.trips, routes.trips)


def written_osm(path, tags, sign=1):
    """One way, listed before its nodes."""
    tags = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in ({"highway": "primary"} | tags).items())
    other = f'<way id="8"><nd ref="{2 * sign}"/><nd ref="3"/><tag k="highway" v="road"/></way>'
    nodes = "".join(f'<node id="{id}" lon="10.00{abs(id)}" lat="60"/>' for id in (3, 2 * sign, sign))
    way = f'<way id="7"><nd ref="{sign}"/><nd ref="{2 * sign}"/>{tags}</way>'
    path.write_text(f'<osm version="0.6">{way}{other}{nodes}</osm>')
    links = read_osm(path).links
    return links[links["osm_way"] == 7]


@pytest.mark.parametrize(
    ("tags", "directions"),
    [
        ({}, 2),
        ({"vehicle": "no"}, 0),
        ({"vehicle": "no", "motorcar": "yes"}, 2),
        ({"access": "agricultural;forestry"}, 0),
        ({"access": "emergency"}, 0),
        ({"access": "no", "taxi": "designated"}, 2),
        ({"access": "no", "psv": "yes", "taxi": "no"}, 0),
        ({"oneway": "reversible"}, 0),
        ({"motor_vehicle:backward": "no"}, 1),
    ],
)
def test_osm_access_tags_are_honoured(tags, directions, tmp_path):
    assert len(written_osm(tmp_path / "map.osm", tags)) == directions


def test_osm_speeds_and_lanes_go_by_direction_and_ids_may_be_negative(tmp_path):
    tags = {"maxspeed": "50", "maxspeed:backward": "20 mph", "lanes": "3", "lanes:forward": "2"}
    links = written_osm(tmp_path / "map.osm", tags, sign=-1)
    assert links["link"].tolist() == ["7:-1:-2", "7:-2:-1"]
    np.testing.assert_allclose(
        links[["speed_limit", "lanes", "length_m"]], [[50, 2, 55.6], [32.2, 1, 55.6]], atol=0.05
    )


def stream_of(layout):
    """The sample city's trips in a layout, as rows in order of time, and the reader's map."""
    if layout == "traversals":
        return CITY.traversals.merge(CITY.trips[["trip", "driver"]]).sort_values("enter_time"), {
            "links": CITY.links
        }
    fixes = fixes_of(CITY, 10, 2).sort_values("time")
    return fixes.rename(columns={"trip": layout}), {"network": CITY.links}


@pytest.mark.parametrize("layout", ["traversals", "trip", "vehicle"])
def test_rows_added_in_batches_give_what_one_reading_does(layout):
    rows, network = stream_of(layout)
    routes = kst.read_routes(rows[:60], **network)
    for first, stop in ((60, 60), (60, 61), (61, 63), (50, 101), (101, len(rows)), (0, 40)):
        routes = routes.extended(rows[first:stop])
    whole = kst.read_routes(rows, **network)
    ids = ["trip"] * (layout == "vehicle")
    pd.testing.assert_frame_equal(routes.traversals.drop(columns=ids), whole.traversals.drop(columns=ids))
    assert routes.trips["trip"].is_unique
    assert (
        routes.trips.filter(["driver"]).to_numpy().tolist()
        == whole.trips.filter(["driver"]).to_numpy().tolist()
    )


def test_like_brings_the_network_the_clock_and_the_options(tmp_path):
    def in_utc(fixes):
        return fixes.assign(at=fixes["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")).drop(columns="time")

    options = {"columns": {"time": "at"}, "timezone": "Europe/Madrid", "known_after": "0s"}
    routes = kst.read_routes(in_utc(BOTH_WAYS), network=STREET, **options)
    kst.fit("avg", routes, validation=0).save(tmp_path / "eta.kst")
    predictor = kst.load(tmp_path / "eta.kst")
    again = kst.read_routes(in_utc(BOTH_WAYS), like=predictor)
    pd.testing.assert_frame_equal(again.log, routes.log)
    assert again.trips["departure"][0] == START + pd.Timedelta("1h15s")
    with pytest.raises(kst.InputError, match="on the clock of Europe/Lisbon"):
        predictor.update(kst.read_routes(in_utc(BOTH_WAYS), network=STREET, columns={"time": "at"}))
    with pytest.raises(kst.InputError, match="need a map"):
        kst.read_routes(BOTH_WAYS)
