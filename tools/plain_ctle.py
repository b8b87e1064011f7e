"""CTLE's pre-training as it is usually written: stock layers, and one padded session in each row."""

import numpy as np

from keras_st.backend import keras


def plain_ctle(places, width=128, depth=4, heads=8, feed_forward=512, dropout=0.1):
    """Place 0 is the mask token. `times` is the temporal encoding, computed beforehand and so not learnt."""
    layers = keras.layers
    inputs = {
        "places": keras.Input((None,), dtype="int32", name="places"),
        "times": keras.Input((None, width), name="times"),
        "real": keras.Input((None,), dtype="bool", name="real"),
    }
    hidden = (
        layers.Embedding(places + 1, width, name="table")(inputs["places"]) + inputs["times"]
    ) * width**0.5
    mask = keras.ops.expand_dims(inputs["real"], 1)
    for block in range(depth):
        attention = layers.MultiHeadAttention(heads, width // heads, name=f"attention{block}")
        read = layers.Dropout(dropout)(attention(hidden, hidden, attention_mask=mask))
        hidden = layers.LayerNormalization(epsilon=1e-6)(hidden + read)
        wide = layers.Dense(feed_forward, "relu", name=f"widen{block}")(hidden)
        read = layers.Dropout(dropout)(layers.Dense(width, name=f"narrow{block}")(wide))
        hidden = layers.LayerNormalization(epsilon=1e-6, name=f"norm{block}")(hidden + read)
    inputs["at"] = keras.Input((None,), dtype="int32", name="at")
    picked = keras.ops.take_along_axis(hidden, keras.ops.expand_dims(inputs["at"], -1), axis=1)
    outputs = {
        name: layers.Dense(size)(layers.Dropout(dropout)(picked))
        for name, size in {"place": places, "hour": 24}.items()
    }
    return keras.Model(inputs, outputs)


def plain_batch(sessions, rng, width=128, share=0.2):
    """`(inputs, targets, weights)` for `sessions`, each an array of places over an array of minutes."""
    places, minutes = (
        keras.utils.pad_sequences([each[row] for each in sessions], padding="post") for row in (0, 1)
    )
    real = places > 0
    hidden = np.ceil(share * real.sum(1)).astype(int)
    at = np.argsort(rng.random(real.shape) + ~real)[:, : hidden.max()]
    counted = np.arange(at.shape[1]) < hidden[:, None]
    targets = {
        "place": (np.take_along_axis(places, at, 1) - 1).clip(0),
        "hour": np.take_along_axis(minutes, at, 1) % 1440 // 60,
    }
    places[np.nonzero(counted)[0], at[counted]] = 0
    times = (
        np.cos((minutes % 1440).astype("float32")[..., None] * np.geomspace(60, 6e-8, width, dtype="float32"))
        / width**0.5
    )
    inputs = {"places": places, "times": times, "real": real, "at": at.astype("int32")}
    return inputs, targets, dict.fromkeys(targets, counted.astype("float32"))
