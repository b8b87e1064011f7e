"""From rows of traversals to `Routes`: ordered, checked and counted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_st.data.ids import Ids
from keras_st.data.report import Report, RowFilter
from keras_st.data.routes.ragged import runs, spread
from keras_st.data.routes.roads import MAX_ROUTE_LINKS, Roads
from keras_st.data.routes.routes import Evidence, Routes, Tail
from keras_st.errors import InputError

MAX_LINK_SECONDS = 86_400
# Rows with one trip id that lie this far apart are two trips, as when a timetable's ids repeat daily.
APART = np.timedelta64(1, "h")


@dataclass(frozen=True, eq=False)
class Laid:
    """Trips that were laid on a map: `rows` for `assemble`, whose `trip` is a place in `ids`."""

    rows: pd.DataFrame
    ids: pd.Index
    report: Report
    tail: Tail | None = None


class NoTripError(InputError):
    """The rows were read, and hold no trip."""

    def __init__(self, report: Report, hint: str = "", tail: Tail | None = None) -> None:
        super().__init__(f"{hint or 'No trip is left.'} {report}")
        self.report, self.tail = report, tail


def assemble(
    rows: pd.DataFrame, roads: Roads, known_after: pd.Timedelta, bad_trips: str = "refuse"
) -> Routes:
    """`rows` has `trip`, `link`, `time` and `seconds`, and may have `seq`, `driver` and `evidence`."""
    trips, trip_ids = journeys(rows, "trip")
    links, link_ids = pd.factorize(rows["link"])
    drivers, driver_ids = pd.factorize(rows.get("driver", pd.Series(np.nan, rows.index)), sort=True)
    times = rows["time"].to_numpy("datetime64[us]")
    log = pd.DataFrame(
        {
            "trip": trips.astype(np.int32),
            "order": rows["seq"].to_numpy(float) if "seq" in rows else times,
            "link": np.r_[roads.ids.codes(link_ids), 0][links].astype(np.int32),
            "enter_time": times,
            "seconds": rows["seconds"].to_numpy(np.float64),
            "driver": (drivers + 1).astype(np.int32),
            "evidence": np.asarray(rows.get("evidence", Evidence.LINK_TIMES), np.int8),
        }
    )
    log = log.iloc[np.lexsort([log["order"], trips])]
    sieve = _TripSieve(log, rows, refuse=bad_trips == "refuse")
    sieve.drop("no trip id", log["trip"].to_numpy() < 0)
    blank = sieve.frame.isna().any(axis=1).to_numpy() | (links[sieve.frame.index] < 0)
    sieve.drop_trips("trip with a blank or unreadable value", blank)
    sieve.drop("repeated row", _repeats(sieve.frame, ["trip", "order", "link", "enter_time"]))
    faults: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {
        "a link that is not in links=": lambda log: log["link"] == 0,
        "a negative time": lambda log: log["seconds"] < 0,
        "a time of over a day": lambda log: log["seconds"] > MAX_LINK_SECONDS,
        "a seq that it has used before": lambda log: _repeats(log, ["trip", "order"]) & ("seq" in rows),
        "a link that does not start where the last one ends": lambda log: roads.breaks(
            log["link"].to_numpy(), log["trip"].to_numpy()
        ),
        f"more than {MAX_ROUTE_LINKS:,} links": lambda log: log.groupby("trip").cumcount() >= MAX_ROUTE_LINKS,
    }
    for fault, find in faults.items():
        sieve.check(fault, np.asarray(find(sieve.frame)))
    totals = sieve.frame.groupby("trip")["seconds"].transform("sum").to_numpy()
    sieve.drop_trips("trip that took no time", totals == 0)
    report = Report(len(rows), sieve.dropped)
    if not len(sieve.frame):
        raise NoTripError(report)
    return Routes(roads, _by_known(sieve.frame, known_after), trip_ids, Ids(driver_ids), report=report)


def no_routes(roads: Roads) -> Routes:
    """A network on which no trip is known."""
    kinds = dict.fromkeys(["trip", "link", "driver", "evidence", "seq", "size", "row"], "int32")
    kinds |= {"enter_time": "M8[us]", "seconds": "float64", "known": "M8[us]"}
    return Routes(roads, pd.DataFrame(columns=list(kinds)).astype(kinds), pd.Index([]), Ids())


def journeys(rows: pd.DataFrame, key: str) -> tuple[np.ndarray, pd.Index]:
    """A code for each row's journey, or -1, and each code's `key`, which long pauses cut into journeys."""
    codes, ids = pd.factorize(rows[key], sort=True)
    times = rows["time"].groupby(codes)
    # A row with no time could belong to any of them, so its id stays one trip.
    is_long = (times.max() - times.min() > APART) & (times.count() == times.size())
    at = np.flatnonzero(np.isin(codes, is_long.index[is_long]) & (codes >= 0))
    long = rows.iloc[at].filter(["time", "seq", "seconds"]).assign(code=codes[at], at=at)
    long = long.sort_values(["code", "time", *["seq"] * ("seq" in long)])
    pause = long["time"].diff().dt.total_seconds() - (long["seconds"].shift() if "seconds" in long else 0)
    is_new = (pause > APART / np.timedelta64(1, "s")) & (long["code"].diff() == 0)
    if "seq" in long:
        is_new &= long["seq"].diff() <= 0
    is_later = is_new.groupby(long["code"].to_numpy()).cummax().to_numpy()
    codes[long["at"][is_later]] = len(ids) + is_new.cumsum()[is_later] - 1
    return codes, pd.Index(ids).append(pd.Index(ids[long["code"][is_new]]))


def unfinished(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """The rows of the journeys that went on into the last `APART` of `rows`."""
    recent = rows[key][rows["time"] >= rows["time"].max() - APART].dropna()
    rows = rows[rows[key].isin(recent)]
    last = rows["time"].groupby(journeys(rows, key)[0]).transform("max")
    return rows[last >= rows["time"].max() - APART]


def in_order(log: pd.DataFrame) -> pd.DataFrame:
    """`log` in the order that it became known, with a `row` that sorts it by departure, trip and `seq`."""
    departures = log.groupby("trip")["enter_time"].min()
    rank = np.zeros(departures.index.max() + 1, np.int64)
    rank[departures.sort_values(kind="stable").index] = np.arange(len(departures))
    log = log.assign(row=rank[log["trip"]] * MAX_ROUTE_LINKS + log["seq"].to_numpy())
    return log.iloc[np.argsort(log["known"].to_numpy(), kind="stable")].reset_index(drop=True)


class _TripSieve(RowFilter):
    """A trip with a row missing would have a wrong total, so it goes whole."""

    def __init__(self, log: pd.DataFrame, source: pd.DataFrame, refuse: bool) -> None:
        super().__init__(log)
        self.source, self.refuse = source, refuse

    def drop_trips(self, reason: str, faulty: np.ndarray) -> None:
        trips = self.frame["trip"].to_numpy()
        self.drop(reason, np.isin(trips, trips[faulty]))

    def check(self, fault: str, faulty: np.ndarray) -> None:
        if self.refuse and faulty.any():
            trip, link = (self.source[name].iloc[self.frame.index[faulty][0]] for name in ("trip", "link"))
            raise InputError(
                f"Trip {trip} has {fault}, at link {link} (trips with this fault: "
                f"{self.frame['trip'][faulty].nunique():,}). Mend the rows, or pass bad_trips='drop'."
            )
        self.drop_trips(f"trip with {fault}", faulty)


def _repeats(log: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """`log.duplicated(columns)`, for rows in order of trip, without hashing those that cannot repeat."""
    tied = log["trip"].eq(log["trip"].shift()) & log["order"].eq(log["order"].shift())
    suspect = (tied | tied.shift(-1, fill_value=False)).to_numpy()
    repeated = np.zeros(len(log), bool)
    repeated[suspect] = log[suspect].duplicated(columns)
    return repeated


def _by_known(log: pd.DataFrame, known_after: pd.Timedelta) -> pd.DataFrame:
    starts, sizes = runs(log["trip"].to_numpy())
    trip, seq = spread(sizes)
    entered, taken = log["enter_time"].to_numpy(), np.round(log["seconds"].to_numpy() * 1e6).astype("m8[us]")
    departure, elapsed = entered[starts][trip], np.cumsum(taken) - taken
    # Some files stamp every row with the departure; those rows must not count as known so early.
    entered = np.where(entered <= departure, departure + elapsed - elapsed[starts][trip], entered)
    left = entered + taken
    left = np.where(log["evidence"] == Evidence.LINK_TIMES, left, left[starts + sizes - 1][trip])
    return in_order(
        log.drop(columns="order").assign(
            seq=seq.astype(np.int16),
            size=sizes[trip].astype(np.int16),
            enter_time=entered,
            known=left + known_after.as_unit("us").to_timedelta64(),
        )
    )
