"""From rows of traversals to `Routes`: ordered, checked and counted."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_st.data.ids import Ids
from keras_st.data.report import Report, RowFilter
from keras_st.data.routes.ragged import runs, spread
from keras_st.data.routes.roads import MAX_ROUTE_LINKS, Roads
from keras_st.data.routes.routes import Routes
from keras_st.errors import InputError

MAX_LINK_SECONDS = 86_400


def assemble(
    rows: pd.DataFrame, roads: Roads, known_after: pd.Timedelta, bad_trips: str = "refuse"
) -> Routes:
    """`rows` has `trip`, `link`, `time` and `seconds`, and may have `seq` and `driver`."""
    trips, trip_ids = pd.factorize(rows["trip"], sort=True)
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
        raise InputError(f"No trip is left. {report}")
    return Routes(
        roads, _by_known(sieve.frame, known_after), pd.Index(trip_ids), Ids(driver_ids), report=report
    )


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
    rank = np.argsort(np.argsort(entered[starts], kind="stable"))
    log = log.drop(columns="order").assign(
        seq=seq.astype(np.int16),
        size=sizes[trip].astype(np.int16),
        row=rank[trip] * MAX_ROUTE_LINKS + seq,
        enter_time=entered,
        known=entered + taken + known_after.as_unit("us").to_timedelta64(),
    )
    return log.iloc[np.argsort(log["known"].to_numpy(), kind="stable")].reset_index(drop=True)
