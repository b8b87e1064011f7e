"""Adding later rows to `Routes`, so that a trip may go on from one batch of rows to the next."""

from dataclasses import replace

import numpy as np
import pandas as pd

from keras_st.data.ids import Ids
from keras_st.data.routes.assembly import in_order
from keras_st.data.routes.routes import Routes, traversal_marks


def reopened(routes: Routes, layout: str, rows: pd.DataFrame) -> tuple[Routes, pd.DataFrame]:
    """`routes` without the trips that `rows` may continue, and `rows` after those trips' own rows."""
    tail = routes.tail
    if tail is None or tail.layout != layout or tail.key not in rows or not len(tail.rows):
        return routes, rows
    begun = tail.rows.groupby(tail.key)["time"].min()
    first = routes.known_before(begun.min())
    recent = routes.log.iloc[first:]
    owners = (routes.trip_ids if tail.key == "trip" else routes.drivers.names)[recent[tail.key]]
    since = np.r_[np.datetime64("NaT", "us"), begun.to_numpy("M8[us]")][Ids(begun.index).codes(owners)]
    is_open = np.r_[np.zeros(first, bool), recent["enter_time"].to_numpy() >= since]
    rows = pd.concat([tail.rows, rows], ignore_index=True)
    for name in rows.select_dtypes(object, exclude="str"):  # Ids were numbers in one batch and not the other.
        rows[name] = rows[name].astype("str")
    return replace(routes, log=routes.log[~is_open]), rows


def merged(old: Routes, new: Routes, numbered: bool) -> Routes:
    """The trips of both, but for those that were sent again. `numbered` trips have no ids of their own."""
    recent = old.log.iloc[old.known_before(new.period[0]) :]
    marks, known = [
        traversal_marks(log["link"], log["enter_time"], log["seconds"]) for log in (new.log, recent)
    ]
    share_known = pd.Series(np.isin(marks, known)).groupby(new.column("trip")).transform("mean")
    is_resent = share_known.to_numpy() > 0.5
    log, drivers = new.log[~is_resent], old.drivers.extended(new.drivers.values)
    log = log.assign(
        trip=log["trip"] + len(old.trip_ids), driver=drivers.codes(new.drivers.names)[log["driver"]]
    )
    log = pd.concat([old.log, log], ignore_index=True)

    ids = new.trip_ids
    if numbered and old.trip_ids.dtype.kind == "i":
        ids = ids + old.trip_ids.max() + 1
    ids = old.trip_ids.append(ids)
    trips, used = pd.factorize(log["trip"])
    return replace(
        new,
        log=in_order(log.assign(trip=trips.astype(np.int32))),
        trip_ids=(ids.astype("str") if ids.dtype == object else ids)[used],
        drivers=drivers,
        reading=old.reading | new.reading,
    )
