"""CTLE's Transformer, which gives each visit a vector that depends on its session."""

import math
from typing import Any

import keras
from keras import layers, ops

from keras_st.errors import InputError, check_choice, check_count, check_counts, check_number
from keras_st.layers.base import MAX_DROPOUT, serializable
from keras_st.layers.sequences import pick, positions
from keras_st.layers.temporal_encoding import TemporalEncoding, position_encoding, position_in_session
from keras_st.layers.visit_steps import NEVER

ENCODINGS = ("daily", "temporal", "position")
# Radians a minute: periods from six hours to four days.
DAILY_RHYTHMS = (2 * math.pi / 360, 2 * math.pi / (4 * 1440))


class _Block(layers.Layer):
    """A post-norm Transformer layer on `[batch * visit, width]`, so that each dense layer is one product."""

    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.project, self.merge = layers.Dense(3 * width), layers.Dense(width)
        self.widen, self.narrow = layers.Dense(feed_forward, "relu"), layers.Dense(width)
        self.norms = [layers.LayerNormalization(epsilon=1e-6) for _ in range(2)]
        self.drop = layers.Dropout(dropout)
        for layer in (self.project, self.merge, self.widen, *self.norms):
            layer.build((None, width))
        self.narrow.build((None, feed_forward))
        self.built = True

    def call(self, rows: Any, barred: Any, training: bool = False) -> Any:
        split = ops.reshape(self.project(rows), (-1, ops.shape(barred)[-1], 3, self.heads, self.head_width))
        queries, keys, values = ops.unstack(ops.transpose(split, (2, 0, 3, 1, 4)), 3)
        scores = ops.matmul(queries * self.head_width**-0.5, ops.swapaxes(keys, -1, -2)) + barred
        read = ops.reshape(ops.swapaxes(ops.matmul(ops.softmax(scores), values), 1, 2), (-1, rows.shape[-1]))
        rows = self.norms[0](rows + self.drop(self.merge(read), training=training))
        return self.norms[1](rows + self.drop(self.narrow(self.widen(rows)), training=training))


@serializable
class VisitEncoder(layers.Layer):
    """`places`, `minutes` and `sessions[batch, visit]` to `[batch, visit, width]`.

    Sessions do not see each other. Place 0 is the mask token, and so also stands for any unknown place.

    Args:
        places: The size of the vocabulary.
        width, depth, heads, feed_forward, dropout: The Transformer's sizes.
        encoding: `"temporal"`, with the frequencies of the authors' code; `"daily"`, the same with periods
            from six hours to four days; or `"position"`.
        reach: How many visits away each layer can attend to; None for the whole session.
    """

    is_contextual = True

    def __init__(
        self,
        places: int,
        width: int = 64,
        depth: int = 2,
        heads: int = 4,
        feed_forward: int = 128,
        dropout: float = 0.1,
        encoding: str = "daily",
        reach: int | None = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("encoding", encoding, ENCODINGS)
        if reach is not None:
            check_count("reach", reach)
        check_counts(embedding_dim=width, depth=depth, heads=heads, feed_forward=feed_forward)
        check_number("dropout", dropout, most=MAX_DROPOUT)
        if width % heads:
            raise InputError(f"embedding_dim={width} must be a multiple of heads={heads}.")
        self.width, self.reach = width, reach
        spread = keras.initializers.RandomNormal(stddev=width**-0.5)
        self.table = self.add_weight(shape=(places + 1, width), initializer=spread, name="table")
        rhythms = DAILY_RHYTHMS if encoding == "daily" else ()
        self.time = None if encoding == "position" else TemporalEncoding(width, *rhythms)
        self.blocks = [_Block(width, heads, feed_forward, dropout) for _ in range(depth)]
        self.built = True

    def call(
        self,
        places: Any,
        minutes: Any,
        sessions: Any,
        at: Any = None,
        choices: Any = None,
        causal: bool = False,
        hide_time: bool = False,
        training: bool = False,
    ) -> Any:
        """With `causal`, no visit sees a later one. With `at[batch, run]`, only those vectors are given.

        With `choices[choice]`, those places' rows of the table are given too, for a softmax that shares it.
        With `hide_time`, a masked visit's time is masked as well.
        """
        when = minutes if self.time else position_in_session(sessions)
        if at is not None and causal and self.reach:
            # Only the visits that the layers can reach from this run of consecutive positions are encoded.
            needed = len(self.blocks) * self.reach
            start = ops.maximum(at[:, :1] - needed, 0)
            window = ops.minimum(start + positions(places)[: needed + ops.shape(at)[1]], at[:, -1:])
            places, when, sessions, at = (
                *(pick(each, window) for each in (places, when, sessions)),
                at - start,
            )
        ago = positions(places)[:, None] - positions(places)
        allowed = ops.equal(sessions[..., None], sessions[:, None])
        if causal:
            allowed &= ago >= 0
        if self.reach:
            allowed &= ops.abs(ago) <= self.reach
        times = self.time(when) if self.time else position_encoding(when, self.width) * self.width**-0.5
        if hide_time and self.time:
            times *= ops.cast(places > 0, times.dtype)[..., None]
        times = ops.cast(times, self.compute_dtype)
        rows = ops.reshape(ops.take(self.table, places, axis=0) + times, (-1, self.width)) * self.width**0.5
        barred = ops.cast(~allowed, "float32")[:, None] * NEVER
        for block in self.blocks:
            rows = block(rows, barred, training=training)
        vectors = ops.reshape(rows, (*ops.shape(places), self.width))
        vectors = vectors if at is None else pick(vectors, at)
        return vectors if choices is None else (vectors, ops.take(self.table, choices, axis=0))

    def compute_output_spec(
        self, places: Any, minutes: Any, sessions: Any, at: Any = None, choices: Any = None, **flags: Any
    ) -> Any:
        vectors = keras.KerasTensor((*(places if at is None else at).shape, self.width))
        return vectors if choices is None else (vectors, keras.KerasTensor((None, self.width)))
