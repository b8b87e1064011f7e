"""Time on the local wall clock, where every day has the same steps."""

from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_st.errors import InputError

Moment = str | date | np.datetime64
Duration = str | timedelta | np.timedelta64

MINUTE = pd.Timedelta(minutes=1)
DAY = pd.Timedelta(days=1)
DAY_MINUTES = 1440
HOUR_SLOTS = 48
HOLIDAY = 7  # A kind of day, after Monday (0) to Sunday (6).
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday.


def local_time(moment: Moment, timezone: str | None = None, name: str = "time") -> pd.Timestamp:
    """`moment` as a naive local time. One with an offset is converted to `timezone`, if known."""
    try:
        stamp = pd.NaT if isinstance(moment, Number) else pd.Timestamp(moment)
    except (ValueError, TypeError):
        stamp = pd.NaT
    if stamp is pd.NaT:
        raise InputError(f"{name}={moment!r} is not a time. Write it as '2014-05-25' or '2014-05-25 18:30'.")
    if stamp.tz is not None and timezone is not None:
        stamp = stamp.tz_convert(timezone)
    return stamp.tz_localize(None)


def duration(value: Duration, name: str) -> pd.Timedelta:
    """`value` as a length of time. A bare number is refused: pandas would read nanoseconds."""
    bare = str(value).replace(".", "").isdigit()
    try:
        span = pd.NaT if bare else pd.Timedelta(value)
    except (ValueError, TypeError):
        span = pd.NaT
    if span is pd.NaT or span < pd.Timedelta(0):
        raise InputError(f"{name}={value!r} is not a duration. Write it with a unit, as '30min' or '1h'.")
    return span


def step_length(value: Duration) -> pd.Timedelta:
    """`value` as a step: whole minutes that divide a day."""
    step = duration(value, "step")
    if step < MINUTE or step % MINUTE or DAY_MINUTES % (step // MINUTE):
        raise InputError(f"step={value!r} must be whole minutes that divide a day, such as '15min' or '1h'.")
    return step


def to_minutes(times: ArrayLike) -> np.ndarray:
    """Naive times as int32 minutes since 1970, the form that models take."""
    return np.asarray(times, "datetime64[m]").astype(np.int32)


def from_minutes(minutes: ArrayLike) -> np.ndarray:
    return np.asarray(minutes, np.int64).astype("datetime64[m]").astype("datetime64[us]")


def weekday(minutes: Any) -> Any:
    """0 for Monday to 6 for Sunday, for arrays and tensors alike."""
    return (minutes // DAY_MINUTES + EPOCH_WEEKDAY) % 7


def step_of_week(minutes: Any, step_minutes: int) -> Any:
    """Steps since Monday began."""
    return (weekday(minutes) * DAY_MINUTES + minutes % DAY_MINUTES) // step_minutes


def hour_slot(minutes: Any) -> Any:
    """One of `HOUR_SLOTS`: the hour, plus 24 on Saturday and Sunday."""
    return minutes % DAY_MINUTES // 60 + weekday(minutes) // 5 * 24
