"""The calendar, from int32 minutes since 1970 on the local wall clock."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_st.data.clock import hour_slot
from keras_st.inputs.tensors import calendar_features
from keras_st.layers.base import FullPrecision, serializable


@serializable
class Calendar(FullPrecision):
    """Minutes `[...]` to `[..., 2 * harmonics + 2]`: daily sines and cosines, a day off, a holiday.

    Args:
        harmonics: How many multiples of the daily frequency to give.
        holidays: Days since 1970. They count as days off, like Saturdays and Sundays. Or, as
            `profile.holidays` has them where weekends differ, pairs of a day and the kind that it acts as.

    Example:
        >>> kst.layers.Calendar(harmonics=1)(keras.Input((8,), dtype="int32")).shape
        (None, 8, 4)
    """

    def __init__(self, harmonics: int = 2, holidays: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.harmonics = harmonics
        self.holidays = tuple(holidays)

    def call(self, minutes: Any) -> Any:
        return ops.cast(calendar_features(minutes, self.harmonics, self.holidays, ops), self.compute_dtype)

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape, 2 * self.harmonics + 2)


@serializable
class HourSlots(keras.layers.Layer):
    """Minutes to 48 slots: the hour, plus 24 on Saturday and Sunday."""

    def call(self, minutes: Any) -> Any:
        return hour_slot(minutes)
