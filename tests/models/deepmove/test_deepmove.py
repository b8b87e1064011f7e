from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

import keras_st as kst
from keras_st.data.visits.sample import sample_visits
from keras_st.models.deepmove.candidates import SlotSampling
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


def test_an_update_learns_new_places_and_users_and_keeps_the_old(predictor):
    news = strangers(newcomer=["new-home", "new-office"] * 6)
    updated = predictor.update(news, verbose=0)
    assert updated.predict(news)["place"][0] == "new-home"
    assert updated.schema.users.values.tolist() == [*predictor.schema.users.values, "newcomer"]
    np.testing.assert_array_equal(updated.memory["places"][:-2], predictor.memory["places"])


def test_the_export_cuts_long_histories_ignores_padding_and_refuses_bad_requests(predictor, tmp_path):
    import tensorflow as tf

    serve = tf.saved_model.load(str(predictor.export(tmp_path))).signatures["serving_default"]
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
    schema = kst.fit("frequent", visits).schema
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
