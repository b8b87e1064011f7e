"""Learned vectors for the time of day and the day of the week."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_st.data.clock import DAY_MINUTES, HOLIDAY
from keras_st.layers.base import serializable
from keras_st.layers.calendar import day_kind

# Slots do not depend on the data's step, so the vectors carry over to a city with another.
SLOT_MINUTES = 5


@serializable
class TimeEmbedding(keras.layers.Layer):
    """Minutes `[batch, run]` to `[batch, run, 1, 2 * size]`. A time that training never saw stays zero.

    Args:
        size: The width of each of the two vectors.
        holidays: Days since 1970. They count as an eighth weekday.
    """

    def __init__(self, size: int, holidays: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.holidays = tuple(holidays)
        self.times = keras.layers.Embedding(DAY_MINUTES // SLOT_MINUTES, size, "zeros")
        self.days = keras.layers.Embedding(HOLIDAY + 1, size, "zeros")

    def build(self, shape: Any) -> None:
        self.times.build(shape)
        self.days.build(shape)

    def call(self, minutes: Any) -> Any:
        vectors = (
            self.times(minutes % DAY_MINUTES // SLOT_MINUTES),
            self.days(day_kind(minutes, self.holidays)),
        )
        return ops.concatenate(vectors, axis=-1)[:, :, None]

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape, 1, 2 * self.times.output_dim)
