"""Requests by places, their clock, and updates. The estimator is `avg`, whose answers can be worked out."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.routes.sample import sample_routes

ROUTES, SINCE = sample_routes(days=4, trips_per_day=600, size=5), "2024-03-07"
TRAIN, NOON = ROUTES.until(SINCE), "2024-03-07 12:00"
# Junction n is in row n // 5 and column n % 5, and links 0 to 3 run east along the first row.
JUNCTIONS = pd.DataFrame(
    {"lat": 40.73 + 0.0015 * (np.arange(25) // 5), "lon": -73.99 + 0.0024 * (np.arange(25) % 5)}
)


def at(name, junction, east=0.0):
    return {
        f"{name}_lat": JUNCTIONS["lat"][junction],
        f"{name}_lon": JUNCTIONS["lon"][junction] + 0.0024 * east,
    }


def between(origin, destination):
    return {"departure": NOON, **at("origin", origin), **at("destination", destination)}


@pytest.fixture(scope="module")
def avg():
    return kst.fit("avg", TRAIN, verbose=0)


def seconds(predictor, request, data=ROUTES):
    return predictor.predict(data, request)["seconds"][0]


def test_trips_by_their_ends_are_neither_short_nor_overconfident(avg):
    ends, driven = (avg.evaluate(ROUTES, SINCE, level=90, by_ends=flag) for flag in (True, False))
    assert avg.schema.detour > 1.08
    assert np.log(ends.frame["predicted"] / driven.frame["predicted"]).mean() == pytest.approx(0, abs=0.04)
    assert 85 < ends.metrics["coverage"] < 95
    assert (ends.frame["upper"] / ends.frame["lower"]).mean() > (
        driven.frame["upper"] / driven.frame["lower"]
    ).mean()
    trip = ends.frame.iloc[7]
    links = ROUTES.traversals[ROUTES.traversals["trip"] == trip["trip"]].merge(ROUTES.links)
    request = between(links["from_node"].iloc[0], links["to_node"].iloc[-1]) | {
        "departure": trip["departure"]
    }
    found = avg.predict(ROUTES, request, level=90).iloc[0]
    assert (found["seconds"], found["upper"]) == pytest.approx((trip["predicted"], trip["upper"]))


def test_waypoints_add_up_their_legs(avg):
    legs = sum(seconds(avg, between(*pair)) for pair in ((0, 20), (20, 4), (4, 0)))
    stops = JUNCTIONS.loc[[20, 4]]
    for waypoints in (
        stops.to_numpy().tolist(),
        stops.to_dict("records"),
        json.dumps(stops.to_numpy().tolist()),
    ):
        assert seconds(avg, between(0, 0) | {"waypoints": waypoints}) == pytest.approx(legs)


def test_a_polyline_and_a_position_count_the_part_of_a_link_that_is_driven(avg):
    each = avg.predict(ROUTES, {"departure": NOON, "links": [0, 1, 2]}, per_link=True)["seconds"]
    line = [[-73.99 + 0.0024 * blocks, 40.73001] for blocks in (0.5, 1.4, 2.75)]
    for polyline in (line, [point[::-1] for point in line]):
        found = avg.predict(ROUTES, {"departure": NOON, "polyline": polyline}).iloc[0]
        assert (found["links"], found["seconds"]) == ([0, 1, 2], pytest.approx(each @ [0.5, 1, 0.75], 1e-3))
    rest = {"departure": NOON, "links": [0, 1, 2]}
    assert seconds(avg, rest | at("position", 1, east=0.25)) == pytest.approx(each @ [0, 0.75, 1], 1e-3)
    assert seconds(avg, rest | at("position", 3)) == pytest.approx(0, abs=0.01)


def test_a_request_that_misses_the_map_marks_only_its_own_row(avg):
    faults = {
        "a destination over 1,000 m": between(0, 24) | {"destination_lat": 41.0},
        "an origin that is blank": between(0, 24) | {"origin_lat": None},
        "a waypoint over 1,000 m": between(0, 24) | {"waypoints": [[0, 0]]},
        "polyline that no drive": {"departure": NOON, "polyline": [[-73.99, 40.73], [-73.9, 40.8]]},
        "position over 200 m from its route": {"departure": NOON, "links": [0]} | at("position", 24),
    }
    with pytest.warns(kst.DataWarning, match="5 of 6 requests have no answer"):
        found = avg.predict(ROUTES, [*faults.values(), between(0, 24)], level=90)
    assert found["seconds"].isna().tolist() == found["error"].notna().tolist() == [True] * 5 + [False]
    assert found["seconds"][5] == seconds(avg, between(0, 24))
    for (words, request), error in zip(faults.items(), found["error"], strict=False):
        assert words in error
        with pytest.raises(kst.InputError, match=f"Request 0 has .*{words}"):
            avg.predict(ROUTES, request)


def test_a_matrix_holds_what_predict_gives(avg):
    points = JUNCTIONS.loc[[0, 7, 24]].assign(id=list("abc"))
    found = avg.matrix(ROUTES, points, points, NOON)
    expected = [[seconds(avg, between(a, b)) if a != b else 0 for b in points.index] for a in points.index]
    np.testing.assert_allclose(found.loc[list("abc"), list("abc")], expected, rtol=1e-6)
    with pytest.warns(kst.DataWarning, match="3 of 6"):
        found = avg.matrix(None, [(40.73, -73.9897), (50, 0)], points, NOON)
    assert found.iloc[1].isna().all()
    assert 2 < found.iloc[0, 0] < 6  # 25 m, which reach no other junction.
    with pytest.raises(kst.InputError, match="over the limit of 250,000"):
        avg.matrix(ROUTES, *[JUNCTIONS.sample(501, replace=True)] * 2, NOON)


def test_a_misspelt_field_is_refused(avg, tmp_path):
    request = {"departure": NOON, "links": 0, "via": 5}
    pd.DataFrame([request]).to_csv(tmp_path / "requests.csv")
    for form in (request, pd.DataFrame([request]), tmp_path / "requests.csv"):
        with pytest.raises(kst.InputError, match=r"Unknown request field 'via'.*waypoints"):
            avg.predict(ROUTES, form)


def test_departures_are_on_the_citys_clock(avg, tmp_path):
    """The sample city lies in New York, and says nothing else of its zone."""
    stamps = ["2024-03-07T17:00:00Z", "2024-03-07T18:00:00+01:00", "2024-03-07 12:00"]
    pd.DataFrame({"departure": stamps[:2], "links": 0}).to_csv(path := tmp_path / "requests.csv", index=False)
    aware = pd.DataFrame({"departure": pd.to_datetime(stamps[:1]), "links": 0})
    for requests in ({"departure": stamps, "links": [0] * 3}, path, aware):
        assert (avg.predict(ROUTES, requests)["departure"] == NOON).all()
    now = avg.predict(ROUTES, {"departure": "now", "links": 0})["departure"][0]
    assert abs(pd.Timestamp.now("America/New_York").tz_localize(None) - now) < pd.Timedelta("10min")

    nowhere = kst.fit("avg", kst.read_routes(TRAIN.traversals), validation=0)
    for requests in ({"departure": "now", "links": 0}, {"departure": stamps[1], "links": 0}, path, aware):
        with pytest.raises(kst.InputError, match="time zone is not known"):
            nowhere.predict(None, requests)


def test_link_times_are_solved_from_the_totals_of_trip_records():
    """Link 1 takes 100 s and the other three 20 s. Equal shares of each total would give it 54 s."""
    spans = [(a, b) for a in range(4) for b in range(a + 1, 5)] * 20
    rows = [between(a, b) | {"seconds": 20 * (b - a) + 80 * (a <= 1 < b)} for a, b in spans]
    records = pd.DataFrame(rows).assign(departure=pd.date_range("2024-03-04", periods=len(rows), freq="7min"))
    routes = kst.read_routes(records, network=ROUTES.links[:4])
    predictor = kst.fit("avg", routes, validation=0)
    np.testing.assert_allclose(
        [seconds(predictor, between(a, a + 1), None) for a in range(4)], [20, 100, 20, 20], 0.1
    )


@pytest.mark.parametrize("seed", range(2))
def test_files_in_any_order_and_overlap_give_the_statistics_of_one_fit(seed):
    rng, rows = np.random.default_rng(seed), ROUTES.traversals.sort_values("enter_time")
    rows = rows.assign(driver=rows["trip"] % 400)  # Six trips each, so that no one file makes a regular.
    cuts = np.linspace(0, len(rows), 6).astype(int)
    files = [rows[max(first - rng.integers(300), 0) : stop] for first, stop in pairwise(cuts)]
    first, *others = [files[at] for at in [*rng.permutation(5), 2]]
    options = {"validation": 0, "driver": True}
    predictor = kst.fit("avg", kst.read_routes(first, ROUTES.links), **options)
    for file in others:
        predictor = predictor.update(
            kst.read_routes(file.assign(trip=file["trip"] - file["trip"].min()), like=predictor)
        )
    whole = kst.fit("avg", kst.read_routes(rows, ROUTES.links), **options)
    found, expected = (each.memory["tally"][each.memory["rows"]] for each in (predictor, whole))
    np.testing.assert_allclose(found[:, -1], expected[:, -1], rtol=1e-5)
    np.testing.assert_allclose(predictor.memory["prior"], whole.memory["prior"], rtol=1e-5)
    assert np.abs(found - expected)[..., 1].sum() < 0.002 * len(rows)
    assert set(predictor.schema.drivers.names) == set(whole.schema.drivers.names)
    assert predictor.schema.detour == pytest.approx(whole.schema.detour, abs=0.03)


def test_an_update_keeps_the_links_that_its_map_lacks(avg):
    rows = ROUTES.since(SINCE).traversals
    updated = avg.update(kst.read_routes(rows[rows["link"] == 0], ROUTES.links[:1]))
    assert seconds(updated, between(24, 5), None) == pytest.approx(seconds(avg, between(24, 5)), 0.02)


def test_an_update_recalibrates_when_trips_become_less_regular(avg):
    rows = ROUTES.traversals
    luck = np.random.default_rng(0).lognormal(0, 0.6, len(ROUTES))[rows["trip"]]
    later = rows.assign(seconds=rows["seconds"] * luck, enter_time=rows["enter_time"] + pd.Timedelta("7D"))
    later, since = kst.read_routes(later, like=avg), "2024-03-14"
    before, after = (each.evaluate(later, since, level=90) for each in (avg, avg.update(later.until(since))))
    assert before.metrics["coverage"] < 65
    assert after.metrics["coverage"] == pytest.approx(90, abs=8)  # Four standard errors.


def test_many_trips_teach_where_drivers_go_round(tmp_path):
    """From junction 0 to 1 everyone takes three sides of a block, and from 3 to 4 the one."""
    link = ROUTES.links.set_index(["from_node", "to_node"])["link"]
    rows = pd.DataFrame({"link": link[[(0, 5), (5, 6), (6, 1), (3, 4)]].tolist() * 2_600, "seconds": 30})
    rows["trip"] = np.cumsum(np.tile([1, 0, 0, 1], 2_600))
    rows["time"] = pd.date_range("2024-03-04", periods=len(rows), freq="30s")
    kst.fit("avg", kst.read_routes(rows, ROUTES.links), validation=0).save(tmp_path / "eta.kst")
    found = kst.load(tmp_path / "eta.kst").predict(None, [between(0, 1), between(3, 4)])
    assert found["links"].map(len).tolist() == [1, 1]
    np.testing.assert_allclose(found["seconds"], [90, 30], 0.05)
