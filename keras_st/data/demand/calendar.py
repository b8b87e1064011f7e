"""Holidays, weekends and clock changes."""

import re
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY_MINUTES, HOLIDAY, Moment, local_time, weekday
from keras_st.errors import InputError, some

EPOCH = date(1970, 1, 1)
TUESDAY, WEDNESDAY, FRIDAY, SATURDAY, SUNDAY = 1, 2, 4, 5, 6

# A country's code, dates, or a list of both.
Holidays = str | Iterable[Moment]
# Days since 1970 that are holidays; or pairs of a day and the kind of day that it acts as.
SpecialDays = Sequence[Any] | np.ndarray


def day_kinds(minutes: Any, special: SpecialDays, ops: Any = np) -> Any:
    """0 for Monday to 6 for Sunday, and 7 for a holiday. For tensors, `ops` is `keras.ops`."""
    if not len(listed := np.asarray(special, np.int32)):
        return weekday(minutes)
    days, kinds = listed.T if listed.ndim == 2 else (listed, HOLIDAY)
    # A row for each day from the one before the first to the one after the last.
    table, before = np.full(np.ptp(days) + 3, -1, np.int32), int(days.min()) - 1
    table[days - before] = kinds
    found = ops.take(ops.array(table), ops.clip(minutes // DAY_MINUTES - before, 0, len(table) - 1))
    return ops.where(found >= 0, found, weekday(minutes))


def holiday_days(code: str, first_year: int, last_year: int) -> list[int]:
    """The holidays of a country ("US") or a part of one ("US-NY"), as days since 1970."""
    return sorted((day - EPOCH).days for day in _calendar(code, first_year, last_year))


@cache
def moved_days(code: str, first_year: int, last_year: int) -> dict[int, int]:
    """The kinds of a country's days off before Saturday, and of its working Saturdays and Sundays.

    Saturday's and Sunday's kinds are those of a weekend, so another weekend changes places with them. A
    make-up workday is one of midweek. Where only Sunday is off, Saturday is like no other day, and stays.
    """
    calendar, kinds, first = _calendar(code, first_year, last_year), {}, date(first_year, 1, 1)
    if calendar.weekend == {SUNDAY}:
        return {}
    is_off = dict.fromkeys(range(7), False)
    for count in range((date(last_year + 1, 1, 1) - first).days):
        day = first + timedelta(count)
        if day in calendar:
            continue
        kind = day.weekday()
        is_off[kind] = not calendar.is_working_day(day)
        if is_off[kind] and kind < SATURDAY:
            kinds[day] = (
                SUNDAY if kind == FRIDAY and calendar.is_working_day(day + timedelta(2)) else SATURDAY
            )
        elif not is_off[kind] and kind >= SATURDAY:
            kinds[day] = kind - 2 if is_off[kind - 2] else {SATURDAY: WEDNESDAY, SUNDAY: TUESDAY}[kind]
    return {(day - EPOCH).days: kind for day, kind in kinds.items()}


@cache
def _calendar(code: str, first_year: int, last_year: int) -> Any:
    import holidays

    country, _, part = check_holidays(code).partition("-")
    with warnings.catch_warnings():
        # Some calendars end before the last year that a model keeps, and say so for each year.
        warnings.filterwarnings("ignore", "Requested Holidays are available only")
        return holidays.country_holidays(
            country, part or None, range(first_year, last_year + 1), expand=False
        )


def parse_holidays(given: Holidays | None) -> tuple[str | None, tuple[int, ...]]:
    """The country's code, if there is one, and the user's own holidays as days since 1970."""
    if given is None:
        return None, ()
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    codes, days = set(), set()
    for item in items:
        if not isinstance(item, str | date | np.datetime64) or re.match(r"\s*[A-Za-z]|$", str(item)):
            codes.add(check_holidays(str(item)))
        elif isinstance(item, str) and not re.match(r"\s*\d{4}\D", item):
            raise InputError(f"holidays= has {item!r}. Write a date with its year first, as '2024-03-08'.")
        else:
            days.add((local_time(item, name="holidays").date() - EPOCH).days)
    if len(codes) > 1:
        raise InputError(f"holidays= takes one country and any dates, not {some(sorted(codes))}.")
    return next(iter(codes), None), tuple(sorted(days))


def check_holidays(code: str) -> str:
    """`code` in its standard spelling."""
    import holidays

    country, _, part = str(code).strip().partition("-")
    try:
        parts = holidays.country_holidays(country.upper()).subdivisions
    except (NotImplementedError, TypeError):
        raise InputError(
            f"holidays={code!r} is not a country code. Use an ISO code such as 'US', 'DE' or 'US-NY'."
        ) from None
    spelt = {name.upper(): name for name in parts}
    if part and part.upper() not in spelt:
        raise InputError(f"holidays={code!r}: {country!r} has no part {part!r}. It has: {some(parts, 60)}.")
    return country.upper() + (f"-{spelt[part.upper()]}" if part else "")


def clock_changes(start: pd.Timestamp, step: pd.Timedelta, steps: int, timezone: str | None) -> np.ndarray:
    """Flags for the steps of which a clock change skips or doubles at least a quarter."""
    return _odd_quarters(start, step, steps, timezone, "NaT").any(1) & (step <= pd.Timedelta(hours=4))


def skipped_steps(start: pd.Timestamp, step: pd.Timedelta, steps: int, timezone: str | None) -> np.ndarray:
    """Flags for the steps that never happen, because the clock jumps over them."""
    return _odd_quarters(start, step, steps, timezone, True).min(1)


def _odd_quarters(
    start: pd.Timestamp, step: pd.Timedelta, steps: int, timezone: str | None, ambiguous: Any
) -> np.ndarray:
    if timezone is None:
        return np.zeros((steps, 4), bool)
    middles = pd.date_range(start + step / 8, periods=4 * steps, freq=step / 4)
    return middles.tz_localize(timezone, ambiguous=ambiguous, nonexistent="NaT").isna().reshape(steps, 4)
