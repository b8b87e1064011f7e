from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keras_st as kst
from keras_st import zoo
from keras_st.data.routes.routes import Paths
from keras_st.data.routes.sample import sample_routes
from keras_st.inputs.travel_time import graph
from keras_st.tasks.job import Job

ROUTES = sample_routes(days=3, trips_per_day=500, size=4)


def profile_of(routes, **options):
    return Job.split(zoo.find("dueta").resolve(given=options), routes, validation=0).profile


def relations(table, link):
    parts = np.split(table[link, 1:], np.cumsum(list(graph.FIRST_ORDER.values())))
    return [set(part) - {0} for part in parts]


def test_first_order_relations_are_the_papers():
    profile = profile_of(ROUTES)
    ends = dict(enumerate(zip(ROUTES.links["from_node"], ROUTES.links["to_node"], strict=True), 1))
    volume = np.bincount(profile.paths.links)
    for link, (u, v) in ends.items():
        others = {other: pair for other, pair in ends.items() if set(pair) != {u, v}}
        expected = [{other for other, pair in ends.items() if pair == (v, u)}] + [
            {other for other, pair in others.items() if pair[side] == node}
            for side, node in ((1, u), (0, v), (0, u), (1, v))
        ]
        *found, high = relations(profile.memory["graph"], link)
        for mine, whole, width in zip(found, expected, graph.FIRST_ORDER.values(), strict=True):
            assert mine <= whole
            assert sorted(volume[list(mine)]) == sorted(volume[list(whole)])[-width:]
        assert not high & set().union(*found, {link})


def test_without_nodes_the_turns_are_those_seen():
    profile = profile_of(kst.read_routes(ROUTES.traversals))
    rows = ROUTES.traversals.assign(link=lambda rows: rows["link"] + 1)
    rows["next"] = rows.groupby("trip")["link"].shift(-1)
    for link, following in rows.dropna().groupby("link")["next"]:
        _, upstream, downstream, *_ = relations(profile.memory["graph"], link)
        assert downstream == set(following)
        assert upstream == set(rows["link"][rows["next"] == link])


def test_correlations_equal_pandas():
    rng = np.random.default_rng(0)
    values = rng.gamma(4, 5, (12, 40)) * (rng.random((12, 40)) < np.linspace(0, 1, 12)[:, None])
    values[-1] = 7.3
    rows, others = np.indices((12, 12)).reshape(2, -1)
    expected = pd.DataFrame(values.T).replace(0, np.nan).corr(min_periods=graph.MIN_OVERLAP).fillna(0)
    series = sparse.csr_array(values)
    np.testing.assert_allclose(
        graph.correlations(series, series, rows, others), np.ravel(expected), atol=1e-4
    )


def test_high_order_pairs_score_popularity_times_correlation_and_lags_find_the_leader():
    rng = np.random.default_rng(0)
    values = rng.gamma(4, 5, (9, 300))
    values[3] += values[1]
    values[1, 2:] += 2 * values[4, :-2]
    routes = [[1, 2, 3, 4, 5, 6, 7, 8]] * 2 + [[3, 2, 1]]
    sizes, links = np.array([len(route) for route in routes]), np.concatenate(routes)
    paths, adjacent = Paths.asked(sizes, sizes, sizes, links), np.zeros((9, 1), int)
    counts = Counter(b for route in routes for b in route if 2 <= abs(route.index(b) - route.index(1)) <= 5)

    def scores_of(link, lags):
        scores = graph.high_order_scores(paths, sparse.csr_array(values), adjacent, lags)
        return {key & 0xFF: score for key, score in scores.items() if key >> 32 == link}

    expected = {other: count * np.corrcoef(values[[1, other]])[0, 1] for other, count in counts.items()}
    assert scores_of(1, 0) == pytest.approx({k: v for k, v in expected.items() if v > 0}, abs=1e-4)
    assert scores_of(1, 0).get(4, 0) < 0.3
    assert scores_of(1, 2)[4] > 1.6
    assert scores_of(4, 2).get(1, 0) < 0.3


def test_a_training_trip_never_sees_its_own_day_in_the_usual_times():
    job = Job.split(zoo.find("avg").resolve(given={"hide": 0}), ROUTES, validation=0)
    inputs, *_ = job.batches(training=True).get(0, 0)
    usual = job.profile.usual.on_route(inputs)[0]
    day = pd.Timestamp(int(inputs["minute"][0]), unit="m").normalize()
    rows = ROUTES.traversals
    others = rows[rows["trip"].isin(ROUTES.trips["trip"][ROUTES.times.normalize() != day])]
    without = replace(profile_of(kst.read_routes(others, ROUTES.links)).usual, prior=job.profile.usual.prior)
    np.testing.assert_allclose(usual[0], without.on_route(inputs | {"own": 0 * inputs["own"]})[0][0], 1e-4)


def test_live_inputs_equal_the_conditions_known_at_departure():
    job = Job.split(zoo.find("dueta").resolve(given={"hide": 0}), ROUTES, validation=0)
    inputs, *_ = job.batches(training=True).get(0, 0)
    for row in range(4):
        minute = pd.Timestamp(int(inputs["minute"][row]), unit="m")
        known = ROUTES.until(minute)
        slots = pd.date_range(end=minute.floor("5min") - pd.Timedelta("5min"), periods=12, freq="5min")
        cells = pd.MultiIndex.from_product([inputs["traffic_links"][row] - 1, slots])
        expected = known.conditions().set_index(["link", "time"]).reindex(cells, fill_value=0)
        np.testing.assert_allclose(inputs["traffic"][row].reshape(-1, 5), expected)
        recent = known.since(minute - pd.Timedelta("4h")).log
        own = recent[recent["driver"] == inputs["driver"][row]]
        assert np.trim_zeros(inputs["driver_links"][row]).tolist() == own["link"].tolist()
    assert inputs["traffic"][:4].any()
    assert inputs["driver_links"][:4].any()
