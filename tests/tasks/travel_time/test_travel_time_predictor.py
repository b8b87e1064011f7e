import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import floyd_warshall

import keras_st as kst
from keras_st.data.routes.sample import sample_routes
from keras_st.tasks.predictor import from_description
from keras_st.tasks.travel_time.requests import read_requests

ROUTES, SINCE = sample_routes(days=5, trips_per_day=900, size=5), "2024-03-08"
TRAIN, TEST = ROUTES.until(SINCE), ROUTES.since(SINCE)
NOON = "2024-03-08 12:00"
REQUESTS = TEST.trips.assign(links=TEST.traversals.groupby("trip")["link"].agg(list).to_numpy())
REQUESTS = REQUESTS[["departure", "links", "driver"]]


@pytest.fixture(scope="module")
def avg():
    return kst.fit("avg", TRAIN, verbose=0)


@pytest.fixture(scope="module")
def dueta():
    return kst.fit("dueta", TRAIN, epochs=3, refit=0, verbose=0)


def test_avg_is_the_shrunk_mean_by_hour():
    rows = pd.DataFrame({"trip": [1, 2, 3], "link": "a", "seconds": [10, 20, 60]})
    rows["time"] = ["2024-03-04 08:00", "2024-03-05 08:30", "2024-03-05 17:00"]
    routes = kst.read_routes(rows, pd.DataFrame({"link": ["a", "undriven"], "length_m": [100, 250]}))
    requests = {"departure": ["2024-03-06 08:10", "2024-03-09 08:10", NOON], "links": ["a", "a", "undriven"]}
    found = kst.fit("avg", routes, validation=0).predict(routes, requests)["seconds"]
    np.testing.assert_allclose(found, [(30 + 5 * 30) / 7, 30, 75], rtol=1e-6)


@pytest.mark.parametrize("cell", ['["Main St, 1", "b"]', "['Main St, 1' 'b']", '"Main St, 1" b'])
def test_quoted_link_ids_stay_whole(cell):
    assert read_requests({"departure": NOON, "links": cell}, None).links == {0: ["Main St, 1", "b"]}


def test_live_models_beat_avg_and_intervals_cover(avg, dueta):
    naive = avg.evaluate(ROUTES).metrics["mae"]
    for predictor in (dueta, kst.fit("eta_trees", TRAIN, verbose=0)):
        metrics = predictor.evaluate(ROUTES, level=90).metrics
        assert metrics["mae"] < 0.85 * naive
        assert 85 < metrics["coverage"] < 95


def test_many_requests_equal_evaluate_and_their_links_add_up(dueta):
    frame, shuffled = dueta.evaluate(ROUTES, SINCE).frame, REQUESTS.sample(frac=1, random_state=0)
    found = dueta.predict(ROUTES, shuffled, level=80).sort_index()
    np.testing.assert_allclose(found[["seconds", "live_share"]], frame[["predicted", "live_share"]], 1e-4)
    assert (
        (found["lower"] > 0) & (found["lower"] < found["seconds"]) & (found["upper"] > found["seconds"])
    ).all()
    links = dueta.predict(ROUTES, REQUESTS[400:409], per_link=True)
    assert links["link"].tolist() == REQUESTS["links"][400:409].sum()
    np.testing.assert_allclose(links.groupby("request")["seconds"].sum(), found["seconds"][400:409], 1e-4)


def test_a_stale_feed_shows_and_still_gives_sensible_times(avg, dueta):
    late = REQUESTS[400:500].drop(columns="driver")
    for stale in (TRAIN, ROUTES.until("2020-01-01"), None):
        found = dueta.predict(stale, late)
        assert (found["live_share"] == 0).all()
        np.testing.assert_allclose(found["seconds"], avg.predict(stale, late)["seconds"], rtol=0.4)
    assert dueta.predict(ROUTES, late)["live_share"].mean() > 0.8


def test_a_table_of_speeds_is_live_traffic_while_it_is_fresh(dueta):
    request = {"departure": NOON, "links": [0, 1, 2]}
    usual = dueta.predict(None, request, per_link=True)
    speeds = pd.DataFrame({"link": range(80), "speed_kmh": usual["speed_kmh"].mean() / 2})
    jammed = dueta.predict(None, request, speeds=speeds)
    assert jammed["seconds"][0] > 1.3 * usual["seconds"].sum()
    for kmh in (3, 20, 120):
        found = dueta.predict(None, request, speeds=speeds.assign(speed_kmh=kmh), per_link=True)["speed_kmh"]
        assert ((found - kmh) * (found - usual["speed_kmh"]) <= 1e-2).all()
    in_mph = speeds.assign(speed_mph=speeds["speed_kmh"] / 1.609344).drop(columns="speed_kmh")
    for time, share in (("11:58", 1), ("10:59", 0), ("12:01", 0)):
        found = dueta.predict(
            None, request, speeds=in_mph.assign(time=f"2024-03-08 {time}").to_dict("records")
        )
        assert found["live_share"][0] == share
        assert found["seconds"][0] == pytest.approx((jammed if share else usual)["seconds"].sum(), 1e-4)
    for table, words in (
        (speeds.assign(speed_kmh=900), "impossible"),
        (speeds.set_axis(["link", "speed"], axis=1), "unit"),
    ):
        with pytest.raises(kst.InputError, match=words):
            dueta.predict(None, request, speeds=table)


def test_requests_come_in_any_form(dueta, tmp_path):
    requests = REQUESTS[300:304].reset_index(drop=True)
    requests.to_parquet(tmp_path / "requests.parquet")
    forms = [tmp_path / "requests.parquet", requests.to_dict("records"), requests.to_dict("list")]
    writers = [json.dumps, lambda links: " ".join(map(str, links)), lambda links: str(list(map(str, links)))]
    for number, write in enumerate(writers):
        forms.append(tmp_path / f"{number}.csv")
        requests.assign(links=requests["links"].map(write)).rename(columns=str.title).to_csv(
            forms[-1], index=False
        )
    forms.append(requests.astype({"departure": str, "driver": float}))
    for form in forms:
        pd.testing.assert_frame_equal(dueta.predict(ROUTES, form), dueta.predict(ROUTES, requests))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"links": [0, 999]}, "Request 1 has link 999, which is unknown"),
        ({"links": [0, 2]}, "Request 1 has a break: link 2 does not start where link 0 ends"),
        ({"links": []}, "Request 1 has an empty route"),
        ({"links": None}, "Request 1 has an empty route"),
        ({"links": [0] * 2_001}, "Request 1 has more than 2,000 links"),
        ({"departure": -5}, "Request 1: departure=-5 is not a time"),
        ({"departure": "1969-01-01"}, "Request 1 has a departure that is blank, before 1970"),
    ],
)
def test_a_bad_request_is_named(avg, fields, message):
    good = {"departure": NOON, "links": [0, 1]}
    with pytest.raises(kst.InputError, match=message):
        avg.predict(ROUTES, [good, good | fields])


def test_coordinates_take_the_fastest_path(avg):
    links = ROUTES.links
    each = avg.predict(ROUTES, pd.DataFrame({"departure": NOON, "links": links["link"]}))["seconds"]
    matrix = np.zeros((25, 25))
    matrix[links["from_node"], links["to_node"]] = each
    starts = (
        links.drop_duplicates("from_node").set_index("from_node")[["lon", "lat"]].map(lambda line: line[0])
    )
    origins, destinations = [0, 7, 24, 13], [24, 21, 3, 14]
    ends = [
        starts.loc[at].add_prefix(name).reset_index(drop=True)
        for name, at in (("origin_", origins), ("destination_", destinations))
    ]
    requests = (pd.concat(ends, axis=1) + 1e-4).assign(departure=NOON)
    found = avg.predict(ROUTES, requests)
    np.testing.assert_allclose(
        found["seconds"], avg.schema.detour * floyd_warshall(matrix)[origins, destinations], rtol=1e-5
    )
    assert [links["to_node"][route[-1]] for route in found["links"]] == destinations
    with pytest.raises(kst.InputError, match="Request 0 has an origin over 1,000 m"):
        avg.predict(ROUTES, requests.assign(origin_lat=41.0))


def test_an_update_counts_each_trip_once(avg):
    requests = REQUESTS.assign(departure=REQUESTS["departure"] + pd.Timedelta("7D"))
    expected = kst.fit("avg", ROUTES, validation=0).predict(ROUTES, requests)["seconds"]
    for data in (ROUTES, TEST, ROUTES.since("2024-03-06")):
        np.testing.assert_allclose(avg.update(data).predict(ROUTES, requests)["seconds"], expected, 1e-3)


def test_an_update_learns_new_links_and_drivers_and_keeps_the_old(dueta):
    bridge = ROUTES.links[:1].assign(link=999, to_node=24)
    times = pd.date_range("2024-03-08 06:00", periods=80, freq="10min")
    rows = pd.DataFrame({"trip": np.arange(80) + 10**6, "seq": 0, "link": 999, "enter_time": times})
    trips = pd.concat([TEST.trips, rows.assign(driver=77)])[["trip", "driver"]]
    rows = pd.concat([TEST.traversals, rows.assign(seconds=90.0)])
    new = kst.read_routes(rows, pd.concat([bridge, ROUTES.links[::-1]]), trips=trips)
    with pytest.warns(kst.DataWarning, match="80 trips are not scored"):
        before = dueta.evaluate(new, SINCE).frame["predicted"]
    updated = dueta.update(new, verbose=0)
    assert updated.schema.drivers.names.tolist() == [*dueta.schema.drivers.names, "77"]
    request = {"departure": "2024-03-08 20:00", "links": [999], "driver": 77}
    assert updated.predict(new, request)["seconds"][0] == pytest.approx(90, rel=0.35)
    assert np.abs(updated.predict(new, REQUESTS)["seconds"] / before - 1).mean() < 0.07


@pytest.fixture(scope="module")
def exported(dueta, tmp_path_factory):
    import tensorflow as tf

    loaded = tf.saved_model.load(str(dueta.export(tmp_path_factory.mktemp("export"))))

    def call(request, signature="serving_default"):
        reply = loaded.signatures[signature](**{name: tf.constant(value) for name, value in request.items()})
        return {name: value.numpy() for name, value in reply.items()}

    return call


def test_a_client_needs_no_drivers_ids_and_takes_replies_padded_by_a_batch(dueta, exported):
    def batching(request, signature):
        reply = exported(request, signature)
        if signature == "serving_default":
            reply["link_seconds"] = np.pad(reply["link_seconds"], [(0, 0), (0, 3)])
        return {name: array.astype(str) if array.dtype == object else array for name, array in reply.items()}

    client = replace(from_description(dueta.describe(public=True)), server=batching)
    assert (len(client.schema.drivers), len(dueta.schema.drivers)) == (0, 40)
    ends = {"origin_lat": 40.73, "origin_lon": -73.99, "destination_lat": 40.736, "destination_lon": -73.983}
    requests = [*REQUESTS[400:405].to_dict("records"), {"departure": NOON, "driver": 3, **ends}]
    found, expected = (each.predict(ROUTES, requests, level=90) for each in (client, dueta))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


def plain_request():
    """Two routes as another language would send them, padded with a first value."""
    return {
        "links": np.array([["0", "1", "2"], ["1", "0", "0"]]),
        "length": np.int32([3, 1]),
        "minute": np.int32([28_498_320] * 2),
        "traffic_links": np.array([["2", "79", "0"], ["2", "2", "2"]]),
        "traffic_length": np.int32([3, 0]),
        "traffic": np.full((2, 3, 12, 5), 3, np.float32),
        "driver": np.array(["3", "nobody"]),
        "driver_links": np.array([["5"], ["5"]]),
        "driver_seconds": np.float32([[40], [40]]),
        "driver_minutes": np.int32([[28_498_300]] * 2),
        "driver_length": np.int32([1, 0]),
    }


def test_the_export_takes_traffic_in_any_order_and_ignores_padding(dueta, exported):
    request = plain_request()
    reply = exported(request)
    np.testing.assert_allclose(reply["live_share"], [2 / 3, 0], rtol=1e-5)
    alone = {"departure": "2024-03-08 12:00", "links": [1]}
    assert reply["seconds"][1] == pytest.approx(dueta.predict(None, alone)["seconds"][0], 1e-4)
    request["traffic_links"][0] = ["0", "2", "1"]
    request["traffic_length"][0] = 2
    np.testing.assert_allclose(exported(request)["link_seconds"], reply["link_seconds"], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("links", (0, 1), "x", "links holds the id x"),
        ("links", (0, 2), "3", "link 3 does not start where link 1 ends"),
        ("length", 1, 0, "length holds 0"),
        ("minute", 0, -1, "minute holds -1"),
        ("traffic", (0, 0, 0, 0), -1, "traffic holds -1"),
        ("traffic", (0, 2, 0, 3), 0, "link 0 has records but a speed of 0"),
        ("traffic_links", (0, 2), "2", "link 2 more than once"),
        ("traffic_links", (0, 2), "x", "traffic_links holds the id x"),
        ("driver_seconds", (0, 0), -1, "driver_seconds holds -1"),
        ("driver_minutes", (0, 0), 28_498_321, "after the departure"),
    ],
)
def test_the_export_refuses_bad_requests(exported, name, place, value, message):
    request = plain_request()
    request[name][place] = value
    with pytest.raises(Exception, match=message):
        exported(request)
