"""Which steps a set of trips covers, and which of them are known. Times are minutes since 1970."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from keras_st.data.clock import (
    DAY_MINUTES,
    MINUTE,
    Duration,
    Moment,
    duration,
    from_minutes,
    local_time,
    to_minutes,
)
from keras_st.data.demand.calendar import clock_changes
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.outages import Usual, cut_short, find_outages, quiet_ends, routine
from keras_st.errors import InputError, some

Missing = Duration | Sequence[Moment]


@dataclass(frozen=True)
class Timing:
    """What the user asked of the time axis, and the routine that `like=` knows."""

    step: pd.Timedelta | None
    start: Moment | None
    end: Moment | None
    missing: Missing
    usual: Usual | None = None

    def is_missing(self, rule: str) -> bool:
        return isinstance(self.missing, str) and self.missing == rule

    def edges(self, timezone: str | None) -> tuple[int | None, int | None]:
        start, end = (
            None if edge is None else int(to_minutes(local_time(edge, timezone, name)))
            for name, edge in (("start", self.start), ("end", self.end))
        )
        return start, end


@dataclass(frozen=True)
class Timeline:
    """The rows in each minute that has any, in order, and the trips that they stand for."""

    minutes: np.ndarray
    rows: np.ndarray
    amounts: np.ndarray

    def between(self, first: float, stop: float) -> Self:
        inside = slice(*np.searchsorted(self.minutes, [first, stop]))
        return type(self)(self.minutes[inside], self.rows[inside], self.amounts[inside])

    def mirrored(self) -> Self:
        """Time run backwards, so that a rule for the end serves the start. Days and steps stay whole."""
        return type(self)(-1 - self.minutes[::-1], self.rows[::-1], self.amounts[::-1])

    @property
    def spacing(self) -> int:
        """The longest step, up to a day, that divides every distance between two times."""
        return int(np.gcd.reduce(np.r_[np.diff(self.minutes), DAY_MINUTES])) if len(self.minutes) > 1 else 1

    def days(self) -> pd.Series:
        return pd.Series(self.rows).groupby(self.minutes // DAY_MINUTES).sum()

    def dense_days(self) -> pd.Series:
        """The rows of the days that hold more than a few misdated ones."""
        days = self.days()
        typical = np.quantile(days, 0.5, weights=days, method="inverted_cdf")
        return days[days >= max(typical / 100, min(typical / 25, 30))]

    def usual(self, days: np.ndarray | pd.Index) -> np.ndarray:
        """The mean rows in each minute of the day, over `days`."""
        chosen = np.isin(self.minutes // DAY_MINUTES, days)
        return np.bincount(self.minutes[chosen] % DAY_MINUTES, self.rows[chosen], DAY_MINUTES) / len(days)


@dataclass(frozen=True)
class Period:
    """Steps of `step` minutes from minute `first`, and a note for each kind of unknown step."""

    first: int
    step: int
    observed: np.ndarray
    notes: list[str]

    @property
    def stop(self) -> int:
        return self.first + self.step * len(self.observed)

    @property
    def start(self) -> pd.Timestamp:
        return _stamp(self.first)


def dense_run(timeline: Timeline, start: int | None, end: int | None) -> Timeline:
    """The rows from `start` to `end`. Where either is not given, stray dates are cut off."""
    chosen = timeline.between(-np.inf if start is None else start, np.inf if end is None else end)
    if not len(chosen.minutes):
        first, last = map(_stamp, timeline.minutes[[0, -1]])
        raise InputError(f"No row lies between start= and end=. The rows run from {first} to {last}.")
    days = _without_far_days(chosen.dense_days())
    first = -1 - _last_minute(chosen.mirrored(), -1 - days[::-1]) if start is None else start
    last = _last_minute(chosen, days) if end is None else end
    trimmed = chosen.between(first, last + 1)
    return trimmed if len(trimmed.minutes) else chosen


def _without_far_days(dense: pd.Series) -> np.ndarray:
    """Leave out runs of days that are two of these: brief, small, and over a year from the main run."""
    days, gaps = dense.index.to_numpy(), np.diff(dense.index)
    if not len(gaps):
        return days
    apart = np.clip(10 * np.quantile(gaps, 0.5, method="lower"), 7, 365)
    runs = pd.DataFrame({"day": days, "rows": dense.to_numpy()}).groupby(np.r_[0, np.cumsum(gaps > apart)])
    first, last, rows = runs["day"].min(), runs["day"].max(), runs["rows"].sum()
    main = rows.idxmax()
    far = np.maximum(first - last[main], first[main] - last) > 365
    signs = far.astype(int) + (runs.size() <= 2) + (rows < 0.05 * rows.sum())
    real = (signs < 2) | (rows.index == main)
    return days[(days >= first[real].min()) & (days <= last[real].max())]


def _last_minute(timeline: Timeline, days: np.ndarray) -> int:
    """Where rows stop coming at a fair share of their usual pace, on the last dense day or the next."""
    midnight = days[-1] * DAY_MINUTES
    usual = timeline.usual(days[-8:-1] if len(days) > 1 else days)
    expected = np.r_[0.03 * usual * (len(days) > 1), 0.2 * usual]
    expected[DAY_MINUTES] += 3  # A row or two past midnight do not begin a new day.
    tail = timeline.between(midnight, midnight + 2 * DAY_MINUTES)
    lead = np.cumsum(tail.rows) - np.cumsum(expected)[tail.minutes - midnight]
    if lead.max() <= 0:
        return int(timeline.between(-np.inf, midnight).minutes[-1])
    return int(tail.minutes[lead.argmax()])


def find_period(
    timeline: Timeline,
    run: Timeline,
    step: int,
    edges: tuple[int | None, int | None],
    timing: Timing,
    timezone: str | None,
) -> Period:
    """The whole steps between the user's `edges`, or else those that `run` touches."""
    start, end = edges
    first = int(run.minutes[0]) // step * step if start is None else -(-start // step) * step
    stop = (int(run.minutes[-1]) // step + 1) * step if end is None else end // step * step
    run = run.between(first, stop)
    if not len(run.minutes):
        raise InputError(f"No whole step of {step} minutes between start= and end= has a row. Widen them.")
    check_size(steps=(stop - first) // step)
    begins = np.arange(first, stop, step)
    unknown = {
        "no data": _gaps(run, begins, step, timing.missing),
        "the clock changed": clock_changes(_stamp(first), step * MINUTE, len(begins), timezone),
    }
    if timing.is_missing("auto"):
        unknown["an outage"] = _outages(run, begins, step, np.any(list(unknown.values()), axis=0), timing)
    if not timing.is_missing("zero"):
        reach = run if start is None and end is None else timeline
        known_from = -_known_until(
            run.mirrored(), step, -first, start is not None, reach.minutes[0] < first, 7
        )
        known_until = _known_until(run, step, stop, end is not None, reach.minutes[-1] >= stop, 3)
        unknown["the data begins later"] = (begins < known_from) & ~unknown["no data"]
        unknown["unfinished"] = (begins >= known_until) & ~unknown["no data"]
    notes = [
        f"Unknown ({why}): {_spans(begins, step, flags)}." for why, flags in unknown.items() if flags.any()
    ]
    observed = ~np.any(list(unknown.values()), axis=0)
    if timing.usual and timing.is_missing("auto") and edges == (None, None):
        before, after = quiet_ends(first, stop, step, timing.usual)
        first, observed = first - before * step, np.pad(observed, (before, after), constant_values=True)
        observed &= ~clock_changes(_stamp(first), step * MINUTE, len(observed), timezone)
    return Period(first, step, observed, notes)


def _outages(run: Timeline, begins: np.ndarray, step: int, unknown: np.ndarray, timing: Timing) -> np.ndarray:
    """Among the steps that have no row and are not `unknown` yet. A zero that is written down is known."""
    steps = (run.minutes - begins[0]) // step
    silent = np.bincount(steps, minlength=len(begins)) == 0
    if not silent[~unknown].any():
        return np.zeros(len(begins), bool)
    totals = np.where(unknown, np.nan, np.bincount(steps, run.amounts, len(begins)))
    is_short = len(begins) * step < 7 * DAY_MINUTES
    due = timing.usual(begins) if timing.usual and is_short else routine(totals, DAY_MINUTES // step)
    outage = find_outages(totals, due, step) & silent
    if run.spacing == 1:
        outage |= cut_short(outage, due, begins, step, run.minutes)
    return outage & ~unknown


def _known_until(run: Timeline, step: int, stop: int, given: bool, goes_on: bool, surprise: int) -> int:
    """Where known steps end: before a final silence that should have held `surprise` rows."""
    last = int(run.minutes[-1])
    begin = last // step * step
    if given and (goes_on or begin + step == stop):
        return stop
    before = run.between(begin - 4 * step, begin)
    steps = min(4, max(1, begin // step - run.minutes[0] // step))
    later = before.rows[before.minutes % step > last % step].sum() / steps
    # Files usually end at midnight, when the city is also falling quiet.
    if later >= (10 if (begin + step) % DAY_MINUTES == 0 else surprise):
        return begin
    silence = np.arange(begin + step, min(stop, begin + step + DAY_MINUTES)) % DAY_MINUTES
    return begin + step if run.usual(run.days().index[-8:])[silence].sum() >= 10 else stop


def _gaps(run: Timeline, begins: np.ndarray, step: int, missing: Missing) -> np.ndarray:
    day = begins // DAY_MINUTES
    if isinstance(missing, list | tuple | set | pd.Index | np.ndarray):
        return np.isin(day, to_minutes([local_time(d, name="missing") for d in missing]) // DAY_MINUTES)
    if missing == "zero":
        return np.zeros(len(begins), bool)
    if missing == "auto":
        # A few misdated rows do not fill a missing month: thin days that touch an empty one go with it.
        dense, empty = np.isin(day, run.dense_days().index), ~np.isin(day, run.days().index)
        stretch = np.cumsum(dense)
        return ~dense & np.isin(stretch, stretch[empty])
    filled = np.isin(begins // step, run.minutes // step)
    stretch = np.cumsum(filled)
    lengths = np.bincount(stretch, ~filled)[stretch] * step
    return ~filled & (lengths >= _shortest_gap(missing))


def _shortest_gap(missing: Missing) -> int:
    try:
        return 0 if missing == "unknown" else duration(missing, "missing") // MINUTE  # type: ignore[arg-type]
    except InputError:
        raise InputError(
            f"missing={missing!r} must be 'auto', 'zero', 'unknown', the shortest unknown gap, such as '6h', "
            "or a list of the unknown days."
        ) from None


def _spans(begins: np.ndarray, step: int, flags: np.ndarray) -> str:
    def span(first: int, stop: int) -> str:
        if first % DAY_MINUTES or stop % DAY_MINUTES:
            return f"{_stamp(first):%Y-%m-%d %H:%M} to {_stamp(stop):%Y-%m-%d %H:%M}"
        return " to ".join(dict.fromkeys(f"{_stamp(minute):%Y-%m-%d}" for minute in (first, stop - 1)))

    edges = np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2)
    return some((span(*pair) for pair in (begins[0] + step * edges).tolist()), 10)


def _stamp(minute: int) -> pd.Timestamp:
    return pd.Timestamp(from_minutes(minute)[()])
