"""Features that hold nothing fitted to a city, so that what one city teaches holds in another."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from keras_st.data.clock import DAY_MINUTES
from keras_st.data.demand.calendar import day_kinds
from keras_st.inputs.tensors import broadcast_concat
from keras_st.layers.base import FullPrecision, Table, serializable

# What a day off weighs in a working day's routine, and the reverse.
OTHER_TYPE = 0.05
# Added before taking logarithms, to a cell's count and to the city's.
CELL_FLOOR = 1.0
CITY_FLOOR = 10.0
LINEAR_RANGE = 2.0


@serializable
class DaysOff(keras.layers.Layer):
    """Minutes `[...]` to `[..., days + 2]`: whether tomorrow, today and each earlier day is a day off.

    Args:
        days: How many earlier days get a flag.
        holidays: Days since 1970.
    """

    def __init__(self, days: int, holidays: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shifts = DAY_MINUTES * np.arange(1, -days - 1, -1, dtype=np.int32)
        self.holidays = tuple(holidays)

    def call(self, minute: Any) -> Any:
        return ops.cast(day_kinds(minute[..., None] + self.shifts, self.holidays, ops) >= 5, "float32")

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape, len(self.shifts))


class Routine(NamedTuple):
    frames: Any
    """`[batch, history, row, col, feature]`, for the ConvLSTM."""
    cells: Any
    """`[batch, row, col, feature]`, for the head."""
    city: Any
    """`[batch, feature]`, for the head."""
    guess: Any
    """`[batch, row, col, channel]`: halfway between the last count and the routine."""


@serializable
class RoutineFeatures(FullPrecision):
    """Recent demand against the routine of whichever earlier days the inputs hold.

    The routine is the mean, at the same time of day, of the known days of the target's type: working
    days or days off. It sharpens as a new city's days add up, with no refit. Where no day is known it is
    the mean of the known lags, and an unknown frame reads as routine. All features are ratios, but
    for each cell's level.

    A recent frame with `observed` below 1, a forecast that was itself built on forecasts, counts as unknown:
    the network follows the latest level so closely that its own small biases would compound.

    Takes `counts[batch, lag, row, col, channel]`, `observed[batch, lag]` and `DaysOff`'s flags.

    Args:
        lags: The lag of each frame in `counts`.
        day: The steps in a day.
        history: The recent frames.
        days: The earlier days.
    """

    def __init__(self, lags: Sequence[int], day: int, history: int, days: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.history = history
        # Steps before the target, oldest first: the frames, the target itself, and the two after it.
        offsets = np.arange(history, -3, -1)
        wanted = offsets[:, None] + day * np.arange(days + 1)
        # [offset, days ago, lag]: where each of those is found among the lags, if it is.
        self.places = (wanted[..., None] == np.array(lags)).astype(np.float32)
        self.single_days = [np.arange(1, days + 1) == ago for ago in (1, 7)]

    def call(self, counts: Any, observed: Any, days_off: Any) -> Routine:
        history, shape = self.history, ops.shape(counts)
        observed = ops.concatenate([observed[:, :-history], ops.floor(observed[:, -history:])], axis=1)
        alike = 1 - ops.abs(days_off[:, 2:] - days_off[:, 1:2])
        known = self.places * observed[:, None, None]
        earlier = known[:, :, 1:]
        near = slice(history - 1, history + 2)

        # Every feature is a weighted mean of the lags, so one product with the counts gives them all.
        level = _blend(observed[:, None], 0.0)
        routine = _blend(
            ops.sum(earlier * (alike + OTHER_TYPE * (1 - alike))[:, None, :, None], axis=2), level
        )
        recent = _blend(known[:, :history, 0], routine[:, :history])
        rivals = [_blend(ops.sum(earlier[:, near], axis=2), routine[:, near])]
        for single in self.single_days:
            rivals.append(
                _blend(
                    ops.sum(earlier[:, near] * single[:, None].astype(np.float32), axis=2), routine[:, near]
                )
            )
        totals = [ops.mean(part, axis=1, keepdims=True) for part in (recent, routine[:, :history])]
        weights = ops.concatenate([level, recent, routine, *rivals, *totals], axis=1)
        flat = ops.matmul(weights, ops.reshape(counts, (shape[0], shape[1], -1)))
        means = ops.reshape(flat, (shape[0], weights.shape[1], *shape[2:]))

        cells, cell_gaps, cell_contrasts = self._contrasts(means + CELL_FLOOR)
        _, city_gaps, city_contrasts = self._contrasts(
            ops.sum(means, axis=(2, 3), keepdims=True) + CITY_FLOOR
        )
        sizes = 0.5 * cells - 1
        frames = broadcast_concat([sizes[:, history + 1 : 2 * history + 1], cell_gaps, city_gaps], ops)
        seen = ops.sum(earlier[:, history], axis=-1)
        support = [ops.sum(seen * days, axis=1, keepdims=True) for days in (alike, 1 - alike)]
        flags = [*map(ops.log1p, support), seen[:, :1], seen[:, -1:], alike[:, :1], observed[:, -history:]]
        return Routine(
            frames,
            ops.concatenate([sizes[:, 0], cell_contrasts], axis=-1),
            ops.concatenate([city_contrasts[:, 0, 0], *flags], axis=-1),
            (means[:, history] + means[:, 2 * history + 1]) / 2 + 0.1,
        )

    def _contrasts(self, means: Any) -> tuple[Any, Any, Any]:
        """The logarithms; each frame's gap to its routine; and those gaps with all else against the level."""
        history, logs = self.history, ops.log(means)
        # Linear near the routine, and logarithmic far above it.
        gaps = (
            2
            * LINEAR_RANGE
            * ops.arcsinh(
                (means[:, 1 : history + 1] / means[:, history + 1 : 2 * history + 1] - 1) / LINEAR_RANGE
            )
        )
        rest = logs[:, 2 * history - 1 : -2] - logs[:, :1]
        parts = ops.concatenate([gaps, 2 * (logs[:, -2:-1] - logs[:, -1:]), rest], axis=1)
        return logs, gaps, ops.concatenate(ops.unstack(parts, parts.shape[1], axis=1), axis=-1)

    def compute_output_spec(self, counts: Any, observed: Any, days_off: Any) -> Routine:
        batch, _, rows, cols, channels = counts.shape
        contrasts = (self.history + 15) * channels
        return Routine(
            keras.KerasTensor((batch, self.history, rows, cols, 3 * channels)),
            keras.KerasTensor((batch, rows, cols, contrasts + channels)),
            keras.KerasTensor((batch, contrasts + 5 + self.history)),
            keras.KerasTensor((batch, rows, cols, channels)),
        )


@serializable
class MinMaxFrames(FullPrecision):
    """ST-DAAN's published input: the last `history` maps over the maximum, and a map of that maximum.

    An unknown frame reads as the mean of the known ones.
    """

    def __init__(self, history: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.history = history
        self.maximum = Table((1,))
        self.built = True

    @classmethod
    def of(cls, history: int, maximum: float, **kwargs: Any) -> Self:
        layer = cls(history, **kwargs)
        layer.maximum.values.assign([maximum])
        return layer

    def call(self, counts: Any, observed: Any) -> tuple[Any, Any]:
        known = ops.reshape(ops.ceil(observed[:, -self.history :]), (-1, self.history, 1, 1, 1))
        frames = counts[:, -self.history :] * known / self.maximum.values
        mean = ops.sum(frames, axis=1, keepdims=True) / ops.maximum(ops.sum(known, axis=1, keepdims=True), 1)
        return frames + (1 - known) * mean, ops.zeros_like(mean[:, 0]) + self.maximum.values

    def compute_output_shape(self, counts_shape: Any, observed_shape: Any) -> Any:
        batch, _, *image = counts_shape
        return (batch, self.history, *image), (batch, *image)


def _blend(weights: Any, otherwise: Any) -> Any:
    """`weights[..., lag]` scaled to sum to one, or `otherwise` where all are zero."""
    total = ops.sum(weights, axis=-1, keepdims=True)
    return ops.where(total > 0, weights / ops.maximum(total, 1e-6), otherwise)
