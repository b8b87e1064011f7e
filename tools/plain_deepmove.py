"""DeepMove with sequential encoding as usually written: stock layers, and one history for each target."""

import numpy as np

from keras_st.backend import keras
from keras_st.data.clock import weekday


def plain_deepmove(places, users, units=256, embedding_dim=256, dropout=0.3):
    layers, ops = keras.layers, keras.ops
    names = ("session", "session_slots", "history", "history_slots")
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in names} | {
        "user": keras.Input((), dtype="int32", name="user")
    }
    place, slot = (
        layers.Embedding(places + 1, embedding_dim, name="place"),
        layers.Embedding(48, 16, name="slot"),
    )

    def read(part, **options):
        steps = layers.Dropout(dropout)(
            layers.Concatenate()([place(inputs[part]), slot(inputs[f"{part}_slots"])])
        )
        return layers.GRU(units, name=f"{part}_gru", **options)(steps, mask=inputs[part] > 0)

    state, candidates = read("session"), read("history", return_sequences=True)
    keys = layers.Dense(units, use_bias=False, name="score")(candidates)
    scores = ops.where(inputs["history"] > 0, ops.tanh(ops.einsum("bu,btu->bt", state, keys)), -1e9)
    context = ops.einsum("bt,btu->bu", ops.softmax(scores), candidates)
    user = layers.Embedding(users + 1, 16, name="person")(inputs["user"])
    hidden = layers.Dropout(dropout)(layers.Concatenate()([state, context, user]))
    return keras.Model(inputs, layers.Dense(places, name="output")(hidden))


def plain_inputs(sequences, opens, targets):
    """For each target row, its session so far and all of its user's earlier sessions, padded on the right."""
    rows = np.arange(len(opens))
    starts = np.maximum.accumulate(rows * opens)[targets - 1]
    slots = sequences.minute % 1440 // 60 + 24 * (weekday(sequences.minute) >= 5)
    inputs = {"user": sequences.user[targets]}
    for part, spans in {"session": (starts, targets), "history": (sequences.first[targets], starts)}.items():
        for name, values in {part: sequences.place, f"{part}_slots": slots}.items():
            pieces = [values[first:end] for first, end in zip(*spans, strict=True)]
            inputs[name] = keras.utils.pad_sequences(pieces, padding="post")
    return inputs
