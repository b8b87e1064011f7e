"""CTLE's pre-training speed beside the plain Keras version, on the Hangzhou cell records."""

import numpy as np
from common import epoch_seconds
from plain_ctle import plain_batch, plain_ctle
from visit_sets import pass_seconds, visit_set

import keras_st as kst
from keras_st.backend import keras

PLAIN_SESSIONS = 256


def plain_rate(visits):
    """Visits a second by batch size (the authors' is 64), with each batch padded to its own longest."""
    schema, rng = kst.fit("frequent", visits, validation=0).schema, np.random.default_rng(0)
    sequences = schema.encode(visits)
    sessions = np.split(
        np.stack([sequences.place, sequences.minute]), np.flatnonzero(visits.opens)[1:], axis=1
    )
    sessions = [sessions[index] for index in rng.permutation(len(sessions))[:PLAIN_SESSIONS]]
    model = plain_ctle(len(schema.places))
    model.compile("adam", {name: keras.losses.SparseCategoricalCrossentropy(True) for name in model.output})
    rates = {}
    for size in (8, 16, 64):
        batches = [
            plain_batch(sessions[first : first + size], rng) for first in range(0, len(sessions), size)
        ]
        took = pass_seconds(model, batches)
        rates[size] = sum(session.shape[1] for session in sessions) / took
    return rates


def our_rate(visits, **options):
    batches = kst.batches("ctle", visits, **options)
    count = sum(batches[index][0]["places"].size for index in range(len(batches)))
    model = kst.build("ctle", data=visits, **options)
    return count / epoch_seconds(lambda **timing: model.fit(batches, verbose=0, shuffle=False, **timing))


if __name__ == "__main__":
    visits, validation, _, _ = visit_set("hangzhou")
    train = visits.until(validation)
    rates = plain_rate(train)
    plain = max(rates.values())
    for size, rate in rates.items():
        print(f"plain Keras, 128 wide, 4 layers, batches of {size}: {rate:,.0f} visits/s")
    for preset in ("paper", "default"):
        ours = our_rate(train, preset=preset)
        print(
            f"{preset} preset: {ours:,.0f} visits/s, {ours / plain:.1f}x the best of those,",
            f"{ours / rates[64]:.1f}x batches of 64",
        )
