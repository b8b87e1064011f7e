"""Who was where, and when."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import Moment, local_time
from keras_st.data.report import Report
from keras_st.data.whereabouts import zone_at
from keras_st.errors import InputError, some

INSTANT = pd.Timedelta(microseconds=1)


@dataclass(frozen=True, eq=False, repr=False)
class Visits:
    """Each user's visits in order. `read_visits` makes one from files or a DataFrame.

    Attributes:
        frame: One row a visit, sorted by `user` and naive local `time`. It has `place`; `lat`, `lon`,
            `category` and `session` where known; and the source's other columns.
        timezone: The zone of its clock, if known.
        report: What the reader did with each row.
        reading: The reader's options, which `like=` applies to the next file.
        stay_radius: If the reader found the places from GPS, the metres within which stays are one place.

    Example:
        >>> visits = kst.datasets.sample_visits(users=3, days=7, places=20)
        >>> visits.of("user-001").frame["user"].nunique()
        1
    """

    frame: pd.DataFrame
    timezone: str | None = None
    report: Report = field(default_factory=Report)
    reading: dict[str, Any] = field(default_factory=dict)
    stay_radius: float | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def times(self) -> np.ndarray:
        return self.frame["time"].to_numpy()

    @cached_property
    def period(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first visit's time, and the instant after the last."""
        return self.frame["time"].min(), self.frame["time"].max() + INSTANT

    @cached_property
    def bounds(self) -> np.ndarray:
        """The row at which each user's visits start, then the number of rows."""
        return np.append(np.flatnonzero(changes(self.frame, "user")), len(self))

    @property
    def users(self) -> pd.Index:
        return pd.Index(self.frame["user"].array.take(self.bounds[:-1]))

    @cached_property
    def opens(self) -> np.ndarray:
        """Which visits open a session. Without sessions, each user has one."""
        return changes(self.frame, "user", "session")

    def until(self, time: Moment) -> Self:
        """The visits strictly before `time`."""
        return self._keep(self.frame["time"] < self.local_time(time))

    def since(self, time: Moment) -> Self:
        """The visits from `time` on."""
        return self._keep(self.frame["time"] >= self.local_time(time))

    def of(self, *users: object) -> Self:
        """The visits of these users."""
        wanted = self.users.astype("str").isin(list(map(str, users)))
        if len(self) and not wanted.any():
            raise InputError(f"The visits have no user {some(users)}. Their users are {some(self.users)}.")
        return self._keep(wanted.repeat(np.diff(self.bounds)))

    def local_time(self, moment: Moment, name: str = "time") -> pd.Timestamp:
        """`moment` on these visits' clock. `"now"` and an offset need their zone, or else their positions."""
        naive = local_time(moment, None, name)
        stamp = pd.Timestamp.now("UTC") if str(moment) == "now" else pd.Timestamp(moment)
        if stamp.tz is None:
            return naive
        zone = self.timezone or zone_at(*self.frame.reindex(columns=["lat", "lon"]).to_numpy(float).T)
        if zone is None:
            raise InputError(
                f"{name}={moment!r} cannot be put on the visits' clock, whose zone is unknown. "
                "Give a local time with no offset, or read the visits with timezone=."
            )
        return local_time(stamp, zone, name)

    def on_clock(self, timezone: str | None) -> Self:
        """The same visits in another zone's time. Where either zone is unknown, they stay as they are."""
        if not (timezone and self.timezone) or timezone == self.timezone:
            return self
        # A time in autumn's doubled hour is taken as the second.
        as_written = {"ambiguous": np.zeros(len(self), bool), "nonexistent": "shift_forward"}
        moved = {
            name: times.dt.tz_localize(self.timezone, **as_written)
            .dt.tz_convert(timezone)
            .dt.tz_localize(None)
            for name, times in self.frame.filter(["time", "end"]).select_dtypes("datetime").items()
        }
        frame = self.frame.assign(**moved).sort_values(["user", "time"], ignore_index=True)
        return replace(self, frame=frame, timezone=timezone, reading=self.reading | {"timezone": timezone})

    def plot(self, **options: Any) -> Any:
        """Draw the places on a map. See `keras_st.plots.visits.visits_map`."""
        from keras_st.plots.visits import visits_map

        return visits_map(self, **options)

    def _keep(self, rows: pd.Series | np.ndarray) -> Self:
        return replace(self, frame=self.frame[rows].reset_index(drop=True))

    def __repr__(self) -> str:
        if not len(self):
            return "Visits: none"
        sessions = f", {self.opens.sum():,} sessions" if "session" in self.frame else ""
        start, end = self.period
        return (
            f"Visits: {len(self):,} by {len(self.bounds) - 1:,} users at "
            f"{self.frame['place'].nunique():,} places{sessions}\n"
            f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} ({self.timezone or 'local time'})"
        )


def changes(frame: pd.DataFrame, *columns: str) -> np.ndarray:
    """The rows that differ from the one before in any of those `columns` that `frame` has."""
    changed = np.arange(len(frame)) == 0
    for column in columns:
        if column in frame:
            changed[1:] |= np.diff(frame[column].factorize()[0]) != 0
    return changed
