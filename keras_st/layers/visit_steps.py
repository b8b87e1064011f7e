"""Small steps on `[batch, visit]` sequences, which the next-place models share."""

from typing import Any

import keras
from keras import ops

from keras_st.data.clock import DAY_MINUTES, HOUR_SLOTS, hour_slot
from keras_st.data.visits.sessions import breaks
from keras_st.layers.base import serializable
from keras_st.layers.sequences import pick, positions, shifted

NEVER = -1e9
"""The score of what must get no probability. It is finite, so that an empty softmax is too."""


def opens_session(minutes: Any, gap: int) -> Any:
    return ops.logical_or(breaks(shifted(minutes), minutes, gap), ops.equal(positions(minutes), 0))


def log_km(points: Any, others: Any, least: float) -> Any:
    """The log of the distance between points `[..., 3]` that broadcast, never below that of `least`."""
    return 0.5 * ops.log(
        sum(ops.square(points[..., axis] - others[..., axis]) for axis in range(3)) + least**2
    )


def log_wait(minutes: Any) -> Any:
    """A wait of over three days counts as one of three, since training rarely has a longer one."""
    return ops.log1p(ops.cast(ops.clip(minutes, 0, 3 * DAY_MINUTES), "float32") / 5)


@serializable
class TargetTimes(keras.layers.Layer):
    """The input `next_minutes[batch, run]`. Where it is left out, zeros: no target's time is told."""

    def call(self, at: Any, next_minutes: Any) -> Any:
        return ops.zeros_like(at) if next_minutes is None else next_minutes

    def compute_output_spec(self, at: Any, next_minutes: Any) -> Any:
        return keras.KerasTensor(at.shape, "int32")


@serializable
class TimeAhead(keras.layers.Layer):
    """`[batch, run, width + 2]`: each target's slot of the week and the wait until it, or zeros if untold."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slots = keras.layers.Embedding(HOUR_SLOTS, width)
        self.slots.build()

    def call(self, minutes: Any, at: Any, next_minutes: Any) -> Any:
        wait = ops.cast(log_wait(next_minutes - pick(minutes, at)) / 2 - 1, self.compute_dtype)[..., None]
        told = ops.cast(ops.not_equal(next_minutes, 0), self.compute_dtype)[..., None]
        return told * ops.concatenate([self.slots(hour_slot(next_minutes)), wait, told], -1)

    def compute_output_spec(self, minutes: Any, at: Any, next_minutes: Any) -> Any:
        return keras.KerasTensor((*at.shape, self.slots.output_dim + 2), self.compute_dtype)


@serializable
class Sessions(keras.layers.Layer):
    """Minutes `[batch, visit]` to session numbers, from 1. One ends after `gap` minutes; 0: at midnight."""

    def __init__(self, gap: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gap = gap

    def call(self, minutes: Any) -> Any:
        return ops.cumsum(ops.cast(opens_session(minutes, self.gap), "int32"), axis=1)

    def compute_output_spec(self, minutes: Any) -> Any:
        return keras.KerasTensor(minutes.shape, "int32")


@serializable
class Forget(keras.layers.Layer):
    """In training, turns a share of ids into the unknown id 0, so that the model learns that one too."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seeds = keras.random.SeedGenerator()

    def call(self, ids: Any, training: bool = False) -> Any:
        if not training:
            return ids
        return ids * ops.cast(keras.random.uniform(ops.shape(ids), seed=self.seeds) >= self.rate, ids.dtype)

    def compute_output_spec(self, ids: Any, training: bool = False) -> Any:
        return keras.KerasTensor(ids.shape, ids.dtype)
