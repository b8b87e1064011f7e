"""What `predict` is asked beyond "where next?", checked and put in the form of a request."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import Moment, to_minutes
from keras_st.data.ids import Ids
from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError, check_number, some, warn

DEFAULT_WITHIN = 1_000
TIME_OF_DAY = re.compile(r"\d\d?(:\d\d){0,2} ?([ap]m)?", re.IGNORECASE)


def as_ids(ids: Any, name: str) -> np.ndarray:
    """One id or several, as distinct text."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str)
    if isinstance(ids, pd.DataFrame) or not (
        texts := list(dict.fromkeys(map(str, ids if several else [ids])))
    ):
        raise InputError(f"{name}= must list at least one id.")
    return np.array(texts)


def of_users(data: Visits, users: Any) -> Visits:
    wanted = as_ids(users, "users")
    found = data.of(*wanted)
    if len(missing := np.setdiff1d(wanted, found.users.astype("str"))):
        raise InputError(f"The visits have no user {some(missing)}. Leave them out of users=.")
    return found


def target_minute(data: Visits, at: Moment, whole: Visits) -> int:
    """`at` in minutes. A time of day alone is the first such time from the end of `whole` on."""
    time = data.local_time(at, "at")
    if isinstance(at, str) and TIME_OF_DAY.fullmatch(at.strip()):
        start = whole.period[1].floor("min")
        time = start + (time - start) % pd.Timedelta(days=1)
    elif isinstance(at, str) and not re.search(r"\d{4}|^now$", at):
        raise InputError(f"at={at!r} has no year. Write it as '2024-03-18 18:00', or as '18:00' alone.")
    if not 1000 < time.year < 2200:
        raise InputError(f"at={at!r} is not in a year that a model can read.")
    minute, last = to_minutes([time.to_datetime64()])[0], data.times[data.bounds[1:] - 1]
    if (late := to_minutes(last) > minute).any():
        raise InputError(
            f"at={time} is before the last visit of user {some(data.users[late])}, which is at "
            f"{pd.Timestamp(last[late][0])}. Ask about a later time, or give data.until(at)."
        )
    return minute


def circle(near: Any, within: float | None) -> np.ndarray:
    """The latitude, longitude and metres of `near` and `within`; zeros for anywhere."""
    if near is None:
        if within is not None:
            raise InputError("within= is the metres around near=(lat, lon). Give near= too.")
        return np.zeros(3)
    check_number("within", within := DEFAULT_WITHIN if within is None else within)
    if not within:
        raise InputError("within must be metres above 0, not 0.")
    try:
        lat, lon = map(float, near.split(",") if isinstance(near, str) else near)
    except (TypeError, ValueError):
        lat = lon = np.nan
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise InputError(f"near must be a latitude and a longitude, as (40.75, -73.98), not {near!r}.")
    return np.array([lat, lon, within], float)


def known_candidates(candidates: Any, places: Ids) -> list[str]:
    if candidates is None:
        return []
    wanted = as_ids(candidates, "candidates")
    known = places.codes(wanted) > 0
    if not known.any():
        raise InputError(f"No candidate is left: the model knows none of {some(wanted)}. Check their ids.")
    if not known.all():
        warn(f"The model does not know the candidates {some(wanted[~known])}, so it cannot rank them.")
    return wanted[known].tolist()
