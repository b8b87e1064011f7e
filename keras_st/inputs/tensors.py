"""Operations for arrays and tensors alike: `ops` is NumPy or `keras.ops`."""

import math
from typing import Any

import numpy as np

from keras_st.data.clock import DAY_MINUTES, HOLIDAY
from keras_st.data.demand.calendar import SATURDAY, SpecialDays, day_kinds


def broadcast_concat(parts: list[Any], ops: Any = np) -> Any:
    """Join features along the last axis, after broadcasting the other axes to those of the first."""
    leading = ops.shape(parts[0])[:-1]
    rest = [ops.broadcast_to(part, (*leading, part.shape[-1])) for part in parts[1:]]
    return ops.concatenate([parts[0], *rest], axis=-1)


def shared_frames(lagged: Any, length: int, ops: Any = np) -> Any:
    """The distinct frames among the last `length` lags of `[batch, run, lag, ...]`, oldest first."""
    return ops.concatenate([lagged[:, 0, -length:-1], lagged[:, :, -1]], axis=1)


def latest_frames(frames: Any, history: int, count: int, ops: Any = np) -> Any:
    """Out of `shared_frames`, the last `count` before each target, side by side and latest first."""
    picked = [frames[:, history - 1 - back : -back or None] for back in range(min(count, history))]
    return ops.concatenate(picked, axis=-1)


def calendar_features(minutes: Any, harmonics: int, holidays: SpecialDays, ops: Any = np) -> Any:
    """Daily sines and cosines, a day off and a holiday, on a new last axis."""
    turn = ops.array(minutes % DAY_MINUTES, "float32") * (2 * math.pi / DAY_MINUTES)
    waves = [wave(turn * k) for k in range(1, harmonics + 1) for wave in (ops.sin, ops.cos)]
    kind = day_kinds(minutes, holidays, ops)
    return ops.stack(waves + [ops.array(kind >= least, "float32") for least in (SATURDAY, HOLIDAY)], axis=-1)
