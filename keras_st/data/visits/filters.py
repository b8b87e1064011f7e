"""Putting visits in order, and the filters that papers apply to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_st.data.clock import Duration, duration, to_minutes
from keras_st.data.report import RowFilter
from keras_st.data.tables import own_ids
from keras_st.data.visits.sessions import session_gap, session_opens
from keras_st.data.visits.visits import changes
from keras_st.errors import InputError, check_count

KEYS = ["user", "time", "place"]
COUNTS = ("min_place_visits", "min_user_visits", "min_session_visits", "min_sessions")


@dataclass(frozen=True)
class Filters:
    """The options of `read_visits` that cut sessions and drop visits, in the order they apply."""

    min_place_visits: int = 1
    min_user_visits: int = 1
    min_stay: Duration | None = None
    min_gap: Duration | None = None
    sessions: Duration | None = None
    collapse: bool = False
    min_session_visits: int = 1
    min_sessions: int = 1

    def __post_init__(self) -> None:
        for name in COUNTS:
            check_count(name, getattr(self, name))

    def apply(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
        """The visits that are kept, in order, and the number dropped for each reason."""
        rows = RowFilter(frame)
        for reason, unwanted in self._tests(rows):
            if unwanted.all():
                raise InputError(
                    f"No visit is left: the last {len(unwanted):,} were dropped as {reason!r}. "
                    "Check the data, or loosen that filter."
                )
            rows.drop(reason, unwanted)
        return rows.frame.reset_index(drop=True), rows.dropped

    def _tests(self, rows: RowFilter) -> Iterator[tuple[str, np.ndarray]]:
        """Each reason, with the rows that it drops from those left by the reasons before."""
        source = rows.frame
        for key in KEYS:
            yield f"no {key}", rows.frame[key].isna().to_numpy()
        # A dropped footer, such as "Total", must not leave numeric ids as text.
        worded = [key for key in ("user", "place") if rows.dropped and own_ids(source[key]).dtype == "str"]
        rows.frame = rows.frame.assign(**{key: own_ids(rows.frame[key]) for key in worded})
        rows.frame = _in_order(rows.frame)
        yield "duplicate", ~changes(rows.frame, *KEYS)
        for key, least in {"place": self.min_place_visits, "user": self.min_user_visits}.items():
            if least > 1:
                yield f"under min_{key}_visits={least}", _sizes(rows.frame[key].factorize()[0]) < least
        if self.min_stay is not None:
            yield f"under min_stay={self.min_stay}", _stays(rows.frame) < duration(self.min_stay, "min_stay")
        if self.min_gap is not None:
            gaps = rows.frame.groupby("user")["time"].diff()
            yield f"under min_gap={self.min_gap}", (gaps < duration(self.min_gap, "min_gap")).to_numpy()
        if self.sessions is not None:
            minutes, gap = to_minutes(rows.frame["time"]), session_gap(self.sessions)
            opens = session_opens(changes(rows.frame, "user"), minutes, gap)
            rows.frame = rows.frame.assign(session=opens.cumsum() - 1)
        if self.collapse:
            yield "repeat of the last place", ~changes(rows.frame, "user", "session", "place")
        if (least := self.min_session_visits) > 1:
            yield f"under min_session_visits={least}", _sizes(_runs(rows.frame, "user", "session")) < least
        if (least := self.min_sessions) > 1:
            users, opens = _runs(rows.frame, "user"), changes(rows.frame, "user", "session")
            yield f"under min_sessions={least}", np.bincount(users, opens)[users] < least


def _runs(frame: pd.DataFrame, *columns: str) -> np.ndarray:
    return changes(frame, *columns).cumsum() - 1


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Sorted so that the source's row order decides nothing, not even which duplicate stays."""
    whole = {key: "int64" for key in KEYS if frame[key].dtype == "Int64"}
    frame = frame.astype(whole).sort_values(KEYS, ignore_index=True)
    firsts = changes(frame, *KEYS)
    if firsts.all():
        return frame
    twins = _sizes(firsts.cumsum()) > 1
    contents = np.zeros(len(frame), np.uint64)
    contents[twins] = pd.util.hash_pandas_object(frame[twins].astype("str"), index=False)
    return frame.take(np.lexsort((contents, firsts.cumsum())))


def _sizes(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups)[groups]


def _stays(frame: pd.DataFrame) -> np.ndarray:
    """From the first record at each visit's place to the first elsewhere; NaT for a user's last place."""
    arrives = changes(frame, "user", "place")
    stays = -frame[arrives].groupby("user")["time"].diff(-1)
    return stays.to_numpy()[arrives.cumsum() - 1]
