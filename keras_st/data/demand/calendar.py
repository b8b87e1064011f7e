"""Public holidays and clock changes."""

import warnings
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from keras_st.errors import InputError, some

EPOCH = date(1970, 1, 1)


def holiday_days(code: str, first_year: int, last_year: int) -> list[int]:
    """The holidays of a country ("US") or a part of one ("US-NY"), as days since 1970."""
    import holidays

    country, _, part = check_holidays(code).partition("-")
    with warnings.catch_warnings():
        # Some calendars end before the last year that a model keeps, and say so for each year.
        warnings.filterwarnings("ignore", "Requested Holidays are available only")
        days = holidays.country_holidays(country, part or None, range(first_year, last_year + 1))
    return sorted((day - EPOCH).days for day in days)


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
