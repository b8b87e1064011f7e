from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from keras_st.backend import keras
from keras_st.layers.calendar import HourSlots
from keras_st.layers.historical_attention import HistoricalAttention
from keras_st.layers.place_softmax import PlaceSoftmax
from keras_st.layers.sequences import Pick
from keras_st.layers.temporal_encoding import TemporalEncoding, position_in_session
from keras_st.layers.visit_steps import Forget, Sessions, TargetTimes, TimeAhead
from keras_st.models.baselines.next_place.recurrent import Gaps
from keras_st.models.ctle.encoder import VisitEncoder
from keras_st.models.ctle.masking import StopGradient
from keras_st.models.deepmove.candidates import EarlierSessions, SlotSampling
from keras_st.models.deepmove.familiarity import Familiarity
from keras_st.models.deepmove.session_rnn import RecentRNN, SessionRNN
from keras_st.models.deepmove.visited_places import FeatureScores, VisitedPlaces
from tests.layers.checks import assert_round_trips

RNG = np.random.default_rng(0)
MONDAY = 19_786 * 1440
TAGS = RNG.integers(1, 9, (2, 30), np.int32)
PLACES = TAGS * (TAGS < 7)
MINUTES = (MONDAY + RNG.integers(1, 500, (2, 30)).cumsum(1)).astype(np.int32)
SESSIONS = (MINUTES - MONDAY) // 1440 + 1
AT = np.array([range(0, 6), range(22, 28)], np.int32)
VECTORS = RNG.normal(size=(2, 30, 4)).astype(np.float32)
POINTS = RNG.normal(size=(9, 3)).astype(np.float32)[PLACES]
HISTORY = {
    "places": PLACES,
    "tags": TAGS,
    "minutes": MINUTES,
    "at": AT,
    "points": POINTS,
    "categories": PLACES % 3,
}
ALLOWED = np.arange(30) < AT[..., None]
TOLD = np.take_along_axis(MINUTES, AT + 1, 1) * (AT % 2)
GROUPS = RNG.integers(0, 7, (2, 30, 2), np.int32)
CHOICE_GROUPS = np.array([[5, 1], [2, 9], [5, 0], [3, 1]], np.int32)


def test_visited_places_count_as_a_plain_loop_does():
    found = keras.tree.map_structure(np.asarray, VisitedPlaces(3, session_gap=400)(HISTORY))
    for row, step in np.ndindex(AT.shape):
        places, tags, minutes = (each[row, : AT[row, step] + 1] for each in (PLACES, TAGS, MINUTES))
        allowed = found["allowed"][row, step]
        assert set(found["places"][row, allowed]) == set([p for p in dict.fromkeys(places[::-1]) if p][:3])
        followers = places[1:][(tags[:-1] == tags[-1]) & (np.diff(minutes) <= 400)]
        for place, features in zip(
            found["places"][row, allowed], found["features"][row, step, allowed], strict=True
        ):
            hours = (minutes[-1] - minutes[places == place]) / 60
            expected = [len(hours), (followers == place).sum(), np.exp(-hours / 24).sum(), hours.min()]
            waits = np.diff(minutes)[(places[1:] == place) & (np.diff(minutes) <= 400)] / 60
            expected += [np.exp(-waits).sum(), (0.8 ** np.flatnonzero(places[::-1] == place)).sum()]
            np.testing.assert_allclose(
                np.expm1(features[[0, 1, 2, 28, 18, 5]]), expected, rtol=1e-4, atol=1e-5
            )


def test_a_told_time_counts_the_earlier_visits_near_it_and_an_untold_one_nothing():
    found = keras.tree.map_structure(np.asarray, VisitedPlaces(3)(HISTORY | {"next_minutes": TOLD}))
    for row, step in np.ndindex(AT.shape):
        places, minutes = (each[row, : AT[row, step] + 1] for each in (PLACES, MINUTES))
        near = np.exp(4 * (np.cos((minutes - TOLD[row, step]) * 2 * np.pi / 1440) - 1)) * (
            TOLD[row, step] > 0
        )
        allowed = found["allowed"][row, step]
        expected = [near[places == place].sum() for place in found["places"][row, allowed]]
        np.testing.assert_allclose(np.expm1(found["features"][row, step, allowed, 29]), expected, atol=1e-4)


def test_familiarity_equals_comparing_every_pair():
    shared = np.einsum("brv,bvck->brck", ALLOWED * 1, GROUPS[:, :, None] == CHOICE_GROUPS)
    found = Familiarity(10)(VECTORS[:, :6], GROUPS, ALLOWED, CHOICE_GROUPS)
    np.testing.assert_allclose(found, 0.3 * np.log1p(shared).sum(-1), atol=1e-5)


@pytest.mark.parametrize("sampling", ["average", "max"])
def test_slot_candidates_summarise_the_earlier_sessions(sampling):
    slots, vectors = TAGS[::-1] % 3, np.eye(9, dtype=np.float32)[PLACES]
    summaries, allowed = (
        np.asarray(SlotSampling(sampling)(vectors, PLACES, slots)),
        EarlierSessions()(SESSIONS, AT, slots),
    )
    earlier = SESSIONS[1] < SESSIONS[1, AT[1, 0]]
    assert sorted(slots[1, allowed[1, 0]]) == [0, 1, 2]
    for visit in np.flatnonzero(allowed[1, 0]):
        members = earlier & (slots[1] == slots[1, visit])
        if sampling == "average":
            np.testing.assert_allclose(summaries[1, visit], vectors[1, members].mean(0), atol=1e-6)
        else:
            counts = Counter(PLACES[1, members])
            assert counts[summaries[1, visit].argmax()] == max(counts.values())


@pytest.mark.parametrize("score", ["dot", "scaled", "general", "tanh", "concat"])
def test_attention_follows_its_formula(score):
    layer, queries = HistoricalAttention(score), VECTORS[:, :6]
    context = np.asarray(layer(queries, VECTORS, ALLOWED)[0])
    keys, query = VECTORS[1, :22], queries[1, 0]
    projected = keys @ layer.get_weights()[0] if layer.weights else keys
    raw = projected[:, 0] if score == "concat" else projected @ query
    weights = softmax({"scaled": raw / 2, "tanh": np.tanh(raw)}.get(score, raw))
    np.testing.assert_allclose(context[1, 0], weights @ keys, atol=1e-5)
    assert not context[0, 0].any()


@pytest.mark.parametrize(("cell", "stock"), [("gru", "GRU"), ("lstm", "LSTM"), ("rnn", "SimpleRNN")])
def test_recurrent_layers_equal_keras_on_each_session(cell, stock):
    ours, recent, plain = SessionRNN(5, cell), RecentRNN(5, cell), getattr(keras.layers, stock)(5)
    states, rows = np.asarray(ours(VECTORS, SESSIONS)), np.flatnonzero(SESSIONS[0] == 2)
    steps = VECTORS[:1, rows]
    for layer, inputs in ((plain, steps), (recent, steps[None])):
        layer(inputs)
        layer.set_weights(ours.get_weights())
        np.testing.assert_allclose(np.ravel(layer(inputs)), states[0, rows[-1]], atol=1e-5)


def test_the_clock_layers_on_a_hand_worked_week():
    minutes = MONDAY + np.array([[30, 100, 1439, 1441, 5 * 1440 + 61]], np.int32)
    assert np.ravel(HourSlots()(minutes)).tolist() == [0, 1, 23, 0, 25]
    assert np.ravel(Sessions(70)(minutes)).tolist() == [1, 1, 2, 2, 3]
    assert np.ravel(position_in_session(Sessions(0)(minutes))).tolist() == [0, 1, 2, 0, 0]
    points = np.array([[[0, 0, 0], [2.5, 0, 0], [2.5, 0, 0], [2.5, 3.3, 4.4], [99, 0, 0]]], np.float32)
    assert np.ravel(Gaps()(minutes, points)).tolist() == [0, 3, 10, 0, 10, 0, 2, 0, 5, 10]
    encoded = TemporalEncoding(4, fastest=1, slowest=0.001)(minutes)[0, 4]
    np.testing.assert_allclose(encoded, np.cos(61 * np.array([1, 0.1, 0.01, 0.001])) / 2, atol=1e-5)


@pytest.mark.parametrize("encoding", ["daily", "position"])
def test_the_encoder_is_causal_on_request_and_encodes_a_run_as_it_does_the_whole(encoding):
    encoder, sessions = VisitEncoder(8, 8, heads=2, encoding=encoding, reach=2), np.ones_like(PLACES)
    changed = np.where(np.arange(30) == 20, 8, PLACES)
    for causal, first_moved in ((False, 16), (True, 20)):
        before, after = (
            np.asarray(encoder(each, MINUTES, sessions, causal=causal)) for each in (PLACES, changed)
        )
        assert np.flatnonzero((before != after).any((0, 2)))[0] == first_moved
    np.testing.assert_allclose(
        encoder(PLACES, MINUTES, sessions, AT, causal=True), Pick()(before, AT), atol=1e-5
    )


@pytest.mark.parametrize(
    ("layer", "arguments"),
    [
        (lambda: VisitedPlaces(3, 400), [HISTORY]),
        (lambda: FeatureScores(3), [VECTORS, np.stack([VECTORS] * 3, 2)]),
        (lambda: HistoricalAttention("general"), [VECTORS[:, :6], VECTORS, ALLOWED]),
        (EarlierSessions, [SESSIONS, AT, TAGS]),
        (lambda: SlotSampling("max"), [VECTORS, PLACES, TAGS]),
        (lambda: SessionRNN(3, "lstm"), [VECTORS, SESSIONS]),
        (lambda: RecentRNN(3, "rnn"), [VECTORS.reshape(2, 10, 3, 4)]),
        (lambda: PlaceSoftmax(8), [VECTORS, TAGS, VECTORS[..., 0]]),
        (lambda: TemporalEncoding(4, 1.0, 0.01), [MINUTES]),
        (lambda: VisitEncoder(8, 8, depth=1, encoding="position"), [PLACES, MINUTES, SESSIONS]),
        (lambda: Pick(2), [VECTORS, AT]),
        (lambda: Sessions(90), [MINUTES]),
        (lambda: Forget(0.5), [PLACES]),
        (lambda: TimeAhead(3), [MINUTES, AT, TOLD]),
        (TargetTimes, [AT, TOLD]),
        (lambda: Familiarity(10), [VECTORS[:, :6], GROUPS, ALLOWED, CHOICE_GROUPS]),
        (Gaps, [MINUTES, POINTS]),
        (HourSlots, [MINUTES]),
        (StopGradient, [VECTORS]),
    ],
)
def test_round_trips(layer, arguments):
    assert_round_trips(layer(), *arguments)
