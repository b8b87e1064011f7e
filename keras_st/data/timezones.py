"""Names of time zones."""

from zoneinfo import ZoneInfo

from keras_st.errors import InputError


def check_timezone(timezone: str | None) -> str | None:
    if timezone is not None and not is_timezone(timezone):
        raise InputError(f"timezone={timezone!r} is not a time zone. Write it as 'America/New_York'.")
    return timezone


def is_timezone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, TypeError, OSError):
        return False
