"""Small steps on `[batch, visit]` sequences, which the next-place models share."""

from typing import Any

import keras
from keras import ops

from keras_st.data.clock import DAY_MINUTES, weekday
from keras_st.data.visits.sessions import breaks
from keras_st.layers.base import serializable

SLOTS = 48
NEVER = -1e9
"""The score of what must get no probability. It is finite, so that an empty softmax is too."""


def pick(values: Any, positions: Any) -> Any:
    """`values[batch, visit, ...]` at each row's own `positions[batch, ...]`."""
    batch, length = ops.shape(values)[:2]
    starts = ops.reshape(ops.arange(batch, dtype="int32") * length, (-1,) + (1,) * (len(positions.shape) - 1))
    return ops.take(ops.reshape(values, (-1, *values.shape[2:])), positions + starts, axis=0)


def positions(sequences: Any) -> Any:
    return ops.arange(ops.shape(sequences)[1], dtype="int32")


def shifted(sequences: Any, steps: int = 1) -> Any:
    """What came `steps` visits before each; zero where nothing did."""
    return ops.pad(sequences, ((0, 0), (steps, 0)))[:, :-steps]


def opens_session(minutes: Any, gap: int) -> Any:
    return ops.logical_or(breaks(shifted(minutes), minutes, gap), ops.equal(positions(minutes), 0))


def week_slots(minutes: Any) -> Any:
    """The hour, plus 24 on Saturday and Sunday."""
    return minutes % DAY_MINUTES // 60 + 24 * ops.cast(weekday(minutes) >= 5, "int32")


def log_km(points: Any, others: Any, least: float) -> Any:
    """The log of the distance between points `[..., 3]` that broadcast, never below that of `least`."""
    return 0.5 * ops.log(
        sum(ops.square(points[..., axis] - others[..., axis]) for axis in range(3)) + least**2
    )


@serializable
class Pick(keras.layers.Layer):
    """`pick` as a layer. With `lookback`, a further axis holds that many visits up to each position."""

    def __init__(self, lookback: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lookback = lookback

    def call(self, values: Any, at: Any) -> Any:
        if self.lookback:
            at = ops.maximum(at[..., None] + ops.arange(1 - self.lookback, 1, dtype="int32"), 0)
        return pick(values, at)

    def compute_output_spec(self, values: Any, at: Any) -> Any:
        steps = (self.lookback,) if self.lookback else ()
        return keras.KerasTensor((*at.shape, *steps, *values.shape[2:]), values.dtype)


@serializable
class WeekSlots(keras.layers.Layer):
    """Minutes to DeepMove's 48 slots: the hour, plus 24 on Saturday and Sunday."""

    def call(self, minutes: Any) -> Any:
        return week_slots(minutes)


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
class StopGradient(keras.layers.Layer):
    """Passes values on, and no gradient back."""

    def call(self, values: Any) -> Any:
        return ops.stop_gradient(values)


@serializable
class Gaps(keras.layers.Layer):
    """The time and distance since the visit before, each in one of 11 bins capped at 3 hours and 10 km."""

    BINS = 11

    def call(self, minutes: Any, points: Any) -> tuple[Any, Any]:
        before = ops.zeros_like(minutes) + ops.maximum(positions(minutes) - 1, 0)
        km = ops.exp(log_km(points, pick(points, before), 0.001))
        return ops.clip((minutes - pick(minutes, before)) // 18, 0, 10), ops.cast(
            ops.minimum(km, 10), "int32"
        )

    def compute_output_spec(self, minutes: Any, points: Any) -> Any:
        return keras.KerasTensor(minutes.shape, "int32"), keras.KerasTensor(minutes.shape, "int32")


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
