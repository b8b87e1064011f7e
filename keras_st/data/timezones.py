"""Names of time zones."""

from datetime import datetime
from zoneinfo import ZoneInfo

from keras_st.errors import InputError


def check_timezone(timezone: str | None) -> str | None:
    if timezone is not None and not is_timezone(timezone):
        raise InputError(f"timezone={timezone!r} is not a time zone. Write it as 'America/New_York'.")
    return timezone


def seasons(timezone: str) -> list[datetime]:
    """A day in January and one in July, which between them show a zone's clocks."""
    return [datetime(2024, month, 15, tzinfo=ZoneInfo(timezone)) for month in (1, 7)]


def is_timezone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, TypeError, OSError):
        return False
