import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.routes.osm import read_osm
from keras_st.data.routes.sample import sample_routes

CITY = sample_routes(days=1, trips_per_day=80, size=7)
START = pd.Timestamp("2024-03-04 08:00")
# Five junctions along a parallel, 111 m apart, with a one-way side street, a footpath and a way cut short.
NODES = {
    1: (0, 0),
    2: (2, 0),
    3: (4, 0),
    4: (6, 0),
    5: (8, 0),
    6: (4, 1),
    7: (3, 0),
    12: (2, 1),
    14: (6, 1),
    15: (8, 1),
}
WAYS = {
    100: ([1, 2, 7, 3, 4, 5], {"highway": "primary", "lanes": "4", "maxspeed": "30 mph"}),
    101: ([3, 6], {"highway": "residential", "oneway": "-1"}),
    102: ([7, 6], {"highway": "footway"}),
    103: ([2, 12, 99], {"highway": "residential", "oneway": "yes"}),
    104: ([4, 14], {"highway": "residential", "junction": "roundabout"}),
    105: ([5, 15], {"highway": "residential", "access": "private"}),
}


@pytest.fixture
def osm(tmp_path):
    signal = {3: '<tag k="highway" v="traffic_signals"/>'}
    nodes = [
        f'<node id="{id}" lon="{10 + x / 1000}" lat="{60 + y / 1000}">{signal.get(id, "")}</node>'
        for id, (x, y) in NODES.items()
    ]
    ways = [
        f'<way id="{id}">'
        + "".join(
            [*(f'<nd ref="{ref}"/>' for ref in refs), *(f'<tag k="{k}" v="{v}"/>' for k, v in tags.items())]
        )
        + "</way>"
        for id, (refs, tags) in WAYS.items()
    ]
    (path := tmp_path / "map.osm").write_text(f'<osm version="0.6">{"".join(nodes + ways)}</osm>')
    return path


def eastwards(xs, seconds, **columns):
    time = START + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"time": time, "lon": 10 + np.array(xs) / 1000, "lat": 60.00002, **columns})


def fixes_of(routes, every, noise):
    rng, frames = np.random.default_rng(0), []
    for trip, rows in routes.traversals.merge(routes.links).groupby("trip"):
        passed = np.r_[0, rows["seconds"].cumsum()]
        clock = np.r_[np.arange(2, passed[-1] - 2, every), passed[-1] - 2]
        place = {
            axis: np.interp(clock, passed, [rows[axis].iloc[0][0], *rows[axis].str[-1]])
            + rng.normal(0, noise / 111_000, len(clock))
            for axis in ("lon", "lat")
        }
        time = rows["enter_time"].iloc[0] + pd.to_timedelta(clock, "s")
        frames.append(pd.DataFrame({"trip": trip, "time": time, **place}))
    return pd.concat(frames)


def test_osm_ways_become_directed_links_between_junctions(osm):
    links = read_osm(osm).links.set_index("link")
    main = [f"100:{a}:{b}" for low in range(1, 5) for a, b in ((low, low + 1), (low + 1, low))]
    assert set(links.index) == {*main, "101:6:3", "103:2:12", "104:4:14"}
    link = links.loc["100:2:3"]
    assert (link["lanes"], link["signal"], link["oneway"], len(link["lon"])) == (2, True, False, 3)
    assert (link["length_m"], link["speed_limit"]) == pytest.approx((111.2, 48.3), abs=0.1)
    assert not links.loc["100:3:2", "signal"]


def test_link_times_are_interpolated_and_partial_links_dropped(osm):
    routes = kst.read_routes(eastwards([1, 5, 7], [0, 40, 100], trip="t"), network=osm)
    assert routes.traversals["link"].tolist() == ["100:2:3", "100:3:4"]
    np.testing.assert_allclose(routes.traversals["seconds"], [20, 10 + 30], atol=0.01)
    assert routes.trips["departure"][0].round("s") == START + pd.Timedelta("10s")


@pytest.mark.parametrize(("every", "noise"), [(1, 8), (10, 8), (20, 3)])
def test_noisy_fixes_give_back_the_routes(every, noise):
    fixes = fixes_of(CITY, every, noise).sample(frac=1, random_state=0)
    matched = kst.read_routes(fixes, network=CITY.links).traversals
    true = CITY.traversals
    inner = true[(true["seq"] > 0) & (true["trip"] == true["trip"].shift(-1))]
    both = inner.merge(matched, on=["trip", "link"])
    assert len(both) > 0.97 * len(inner)
    assert len(matched.merge(true, on=["trip", "link"])) > 0.97 * len(matched)
    assert np.median(np.abs(both["seconds_x"] - both["seconds_y"])) < 2


def test_unusable_fixes_and_traces_are_counted(osm):
    good = eastwards([1, 30, 5, 5, 7, np.nan], [0, 20, 40, 40, 100, 110], trip=1)
    fixes = pd.concat([good, eastwards([40, 41], [0, 9], trip=2), eastwards([1], [0], trip=3)])
    with pytest.warns(kst.DataWarning, match="1 of 3 traces matched, 2 unmatched"):
        routes = kst.read_routes(fixes, network=osm)
    assert list(routes.report.dropped.values()) == [1, 1, 3, 1]
    assert routes.traversals["link"].tolist() == ["100:2:3", "100:3:4"]


@pytest.mark.filterwarnings("ignore::keras_st.DataWarning")
def test_a_vehicle_trace_is_cut_into_trips_at_a_long_stop(osm):
    xs = [1, 5, 7, *[7] * 10, 5, 1]
    routes = kst.read_routes(eastwards(xs, np.arange(len(xs)) * 60, vehicle="v"), network=osm)
    assert routes.traversals["link"].tolist() == ["100:2:3", "100:3:4", "100:4:3", "100:3:2"]
    assert routes.trips["driver"].tolist() == ["v", "v"]
    np.testing.assert_allclose(routes.trips["seconds"], 75, atol=0.1)


def test_a_wrong_or_damaged_map_is_refused(osm, tmp_path):
    fixes = eastwards([1, 5, 7], [0, 40, 100], trip=1)
    with pytest.raises(kst.InputError, match="No fix is within 50 m"):
        kst.read_routes(fixes.assign(lat=50.0), network=osm)
    (broken := tmp_path / "map.osm.pbf").write_bytes(b"not a map")
    with pytest.raises(kst.InputError, match=r"map\.osm\.pbf cannot be read"):
        kst.read_routes(fixes, network=broken)


@pytest.mark.filterwarnings("ignore::keras_st.DataWarning")
def test_real_gps_and_a_real_map_lead_to_an_eta(real_data):
    folder = real_data / "roads/sf_gps_osm"
    routes = kst.read_routes(folder / "gps.parquet", network=folder / "san_francisco_north.osm.pbf")
    assert len(routes) > 6_200
    predictor = kst.fit("avg", routes.until("2008-06-05 20:00"), verbose=0)
    assert predictor.evaluate(routes).metrics["mape"] < 25
    union_square_to_the_wharf = {
        "departure": "2008-06-05 21:00",
        "origin_lat": 37.788,
        "origin_lon": -122.4075,
        "destination_lat": 37.808,
        "destination_lon": -122.4177,
    }
    assert 240 < predictor.predict(routes, union_square_to_the_wharf)["seconds"][0] < 720
