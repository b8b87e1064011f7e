from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.special import log_softmax

import keras_st as kst
from keras_st.data.visits.sample import sample_visits
from keras_st.models.deepmove.candidates import SlotSampling
from keras_st.tasks.next_place.task import NextPlaceTask
from keras_st.tasks.predictor import from_description
from tools.plain_deepmove import plain_deepmove, plain_inputs

VISITS = sample_visits(users=24, days=14, places=80)
SINCE = pd.Timestamp("2024-03-14")
TRAIN = VISITS.until(SINCE)
pytestmark = pytest.mark.xdist_group("deepmove")


@pytest.fixture(scope="module")
def predictor():
    return kst.fit("deepmove", TRAIN, validation=0, epochs=4, batch_size=8, max_history=40, verbose=0)


def strangers(**users):
    rows = [
        (user, SINCE + pd.Timedelta(hours=i), place)
        for user, places in users.items()
        for i, place in enumerate(places)
    ]
    return kst.read_visits(pd.DataFrame(rows, columns=["user", "time", "place"]))


def test_it_beats_counting_visits(predictor):
    counted = kst.fit("frequent", TRAIN).evaluate(VISITS).metrics["mrr"]
    assert predictor.evaluate(VISITS).metrics["mrr"] > counted + 0.05


def test_new_users_and_places_get_a_whole_distribution(predictor):
    ranked = predictor.predict(
        strangers(one=["cafe-002"], lost=["nowhere"], both=["cafe-002", "nowhere"]), top_k=500
    )
    assert ranked.groupby("user")["place"].nunique().tolist() == [len(predictor.schema.places)] * 3
    np.testing.assert_allclose(ranked.groupby("user")["probability"].sum(), 1, rtol=1e-5)


def test_only_the_latest_visits_are_read(predictor):
    def latest(count):
        return predictor.predict(replace(VISITS, frame=VISITS.frame.groupby("user").tail(count)))

    pd.testing.assert_frame_equal(latest(40), predictor.predict(VISITS))
    assert not np.allclose(latest(39)["probability"], latest(40)["probability"])


def test_attention_falls_on_the_latest_visit_to_each_place(predictor):
    one = VISITS.of("user-003")
    weights, latest = predictor.attention(one), one.frame.tail(40).drop_duplicates("place", keep="last")
    assert weights["time"].tolist() == latest["time"].tolist()
    chances = predictor.predict(one, top_k=100).set_index("place")["probability"][weights["place"]]
    np.testing.assert_allclose(weights["weight"], chances / chances.sum(), rtol=1e-3)


@pytest.fixture(scope="module")
def day():
    """One day of two known users, and of a newcomer at new places."""
    known = VISITS.since(SINCE).until(SINCE + pd.Timedelta("1D")).of("user-001", "user-002")
    news = strangers(newcomer=["new-office"] + ["new-home"] * 11)
    return kst.read_visits(pd.concat([known.frame, news.frame]))


@pytest.fixture(scope="module")
def updated(predictor, day):
    return predictor.update(day, verbose=0)


def test_an_update_learns_new_places_and_users_and_keeps_the_old(predictor, updated, day):
    assert updated.predict(day, users="newcomer")["place"][0] == "new-home"
    assert updated.schema.users.values.tolist() == [*predictor.schema.users.values, "newcomer"]
    known = predictor.memory["places"]
    np.testing.assert_array_equal(updated.memory["places"][: len(known)], known)


def test_one_day_moves_the_network_by_its_share_and_leaves_absent_places_alone(predictor, updated, day):
    before, after = (each.embeddings().loc[predictor.schema.places.values] for each in (predictor, updated))
    assert set(before.index[(before != after).any(axis=1)]) == set(day.frame["place"]) & set(before.index)
    scores = [each.evaluate(VISITS, "2024-03-15").metrics["mrr"] for each in (predictor, updated)]
    assert scores[1] == pytest.approx(scores[0], abs=0.005)


def test_the_targets_time_helps_and_predict_agrees_with_evaluate(predictor):
    plain, told = (predictor.evaluate(VISITS, known_time=known) for known in (False, True))
    assert told.metrics["mrr"] > plain.metrics["mrr"] + 0.03
    for result, options in (
        (told, {}),
        (predictor.evaluate(VISITS, known_time=True, new_only=True), {"new_only": True}),
    ):
        row = result.frame.iloc[-1]
        first = predictor.predict(
            VISITS.until(row["time"]), users=row["user"], at=row["time"], **options
        ).iloc[0]
        assert (first["place"], first["probability"]) == (
            row["predicted"],
            pytest.approx(row["probability"], 1e-4),
        )


def test_similar_places_are_of_one_kind(predictor):
    found = predictor.similar("cafe-002", top_k=5)
    assert list(found) == ["rank", "place", "similarity", "lat", "lon", "category"]
    assert found["similarity"].is_monotonic_decreasing and "cafe-002" not in set(found["place"])
    assert (found["category"] == "Cafe").sum() >= 4
    with pytest.raises(kst.InputError, match="no place 'nowhere'"):
        predictor.similar("nowhere")


@pytest.fixture(scope="module")
def exported(predictor, tmp_path_factory):
    return tf.saved_model.load(str(predictor.export(tmp_path_factory.mktemp("export"))))


@pytest.fixture(scope="module")
def served(exported):
    """What a client makes of the export: no users, no memory and no network."""

    def server(request, signature):
        # A batching server pads a list with its first value.
        lists = {name: request[name] for name in ("candidates", "exclude") if name in request}
        request = request | {
            name: np.pad(ids, [(0, 0), (0, 1)], constant_values=ids[0, 0]) for name, ids in lists.items()
        }
        reply = exported.signatures[signature](**{name: tf.constant(rows) for name, rows in request.items()})
        return {
            name: v.numpy().astype(str) if v.dtype == tf.string else v.numpy() for name, v in reply.items()
        }

    description = server({"known": np.array([""])}, "describe")["json"][0]
    assert "user-0" not in description
    return replace(from_description(description), server=server)


@pytest.mark.parametrize(
    "options",
    [
        {"at": "18:00", "new_only": True},
        {"near": [40.75, -73.98], "within": 900, "top_k": 50},
        {"candidates": ["cafe-002", "bar-005", "gym-004"], "users": ["user-003"]},
    ],
)
def test_the_export_answers_each_question_as_predict_does(predictor, served, options):
    pd.testing.assert_frame_equal(
        served.predict(VISITS, **options), predictor.predict(VISITS, **options), rtol=1e-4
    )


def test_a_client_splits_its_requests_and_matches_stays_by_position(predictor, served):
    frame = VISITS.frame.head(600).assign(user=np.arange(600) // 2, time=SINCE)
    moved = frame["lat"] + np.random.default_rng(0).uniform(0, 0.0015, 600)
    stays = kst.Visits(frame.assign(place=range(600), stay_lat=moved, stay_lon=frame["lon"]), stay_radius=100)
    matched = predictor.aligned(stays).frame["place"]
    assert 0.4 < (matched == frame["place"]).mean() < 0.7
    pd.testing.assert_series_equal(served.aligned(stays).frame["place"], matched)
    pd.testing.assert_frame_equal(served.predict(stays, 1), predictor.predict(stays, 1), rtol=1e-4)


def test_the_export_refuses_bad_questions(predictor, served):
    endpoints = NextPlaceTask().endpoints(predictor)
    for signature, endpoint in endpoints.items():
        with pytest.raises(tf.errors.InvalidArgumentError, match="257 rows, but may have at most 256"):
            served.server({name: rows.repeat(257, 0) for name, rows in endpoint.example.items()}, signature)
    for changes, message in [
        ({"at": np.int32([5])}, "before the last visit"),
        ({"top_k": np.int32([101])}, "top_k holds 101"),
        ({"near": np.array([[91.0, 0, 5]])}, "near holds 91"),
        ({"near": np.array([[1.0, 1, 5]])}, "No candidate is left for user new-user"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            served.server(endpoints["choose"].example | changes, "choose")


def test_the_export_cuts_long_histories_ignores_padding_and_refuses_bad_requests(predictor, exported):
    serve = exported.signatures["serving_default"]
    one = VISITS.of("user-003")
    minutes = one.times.astype("datetime64[m]").astype(np.int32)
    request = {
        "user": ["user-003"],
        "places": [[*one.frame["place"], "padding"]],
        "minutes": np.append(minutes, -1)[None].astype(np.int32),
        "length": [len(one)],
    }

    def ask(**changes):
        return serve(**{name: tf.constant(value) for name, value in (request | changes).items()})

    np.testing.assert_allclose(
        ask()["probabilities"][0, :10], predictor.predict(one)["probability"], rtol=1e-4
    )
    for changes, message in [
        ({"length": [0]}, "length holds 0"),
        ({"minutes": request["minutes"] * 60}, "minutes holds"),
        ({"minutes": np.append(minutes[::-1], 0)[None].astype(np.int32)}, "oldest first"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            ask(**changes)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
def test_encoding_the_history_once_equals_the_plain_network():
    visits = TRAIN.of("user-001")
    schema = kst.fit("frequent", visits, timed=0).schema
    ours = kst.build("deepmove", data=visits, preset="paper", units=6, embedding_dim=5)
    plain = plain_deepmove(len(schema.places), 1, units=6, embedding_dim=5)
    tables = {
        layer.output_dim + 100 * layer.input_dim: layer
        for layer in ours.layers
        if hasattr(layer, "embeddings")
    }
    sources = {"place": ours.get_layer("place_table"), "slot": tables[4816], "person": tables[216]}
    sources |= {f"{part}_gru": ours.get_layer(part) for part in ("session", "history")}
    for name, source in (sources | {"score": ours.get_layer("attention")}).items():
        plain.get_layer(name).set_weights(source.get_weights())
    kernel, bias = ours.get_layer("softmax").get_weights()
    plain.get_layer("output").set_weights([kernel[1:].T, bias[1:]])

    sequences = schema.encode(visits)
    targets = np.flatnonzero(~visits.opens & (visits.opens.cumsum() > 1))
    window = {
        "places": sequences.place,
        "tags": sequences.tag,
        "minutes": sequences.minute,
        "at": targets - 1,
    }
    found = ours(
        schema.add_training_inputs(
            {name: row[None] for name, row in window.items()} | {"user": sequences.user[:1]}
        )
    )
    expected = log_softmax(plain(plain_inputs(sequences, visits.opens, targets)), axis=-1)
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


@pytest.mark.parametrize("sampling", ["average", "max", None])
def test_the_embedding_generator_never_reads_its_target(sampling):
    options = {"generator": "embedding", "sampling": sampling, "user_dim": 0}
    model, (inputs, _, _) = (
        kst.build("deepmove", data=TRAIN, **options),
        kst.batches("deepmove", TRAIN, **options)[0],
    )
    assert any(isinstance(layer, SlotSampling) for layer in model.layers) == bool(sampling)
    later = np.arange(inputs["places"].shape[1]) > inputs["at"][:, 8, None]
    before, after = (
        np.asarray(model(inputs | {"places": each}))
        for each in (inputs["places"], np.where(later, 1, inputs["places"]))
    )
    np.testing.assert_allclose(before[:, :9], after[:, :9], atol=1e-6)
    assert not np.allclose(before[:, 9], after[:, 9])
