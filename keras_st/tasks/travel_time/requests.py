"""The routes that a user asks about, from a table, a list or a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import local_time
from keras_st.data.ids import Ids
from keras_st.data.routes.reader import DRIVER, TRIP
from keras_st.data.routes.roads import MAX_ROUTE_LINKS, Roads
from keras_st.data.routes.routes import Paths
from keras_st.data.tables import LAT, LON, TIME, Role, read_table
from keras_st.errors import InputError, some

ORIGIN, DESTINATION = "(origin|from|start|pickup)", "(destination|dest|to|end|dropoff)"
ENDS = {
    "origin_lon": Role("lon", f"{ORIGIN}({LON})"),
    "origin_lat": Role("lat", f"{ORIGIN}({LAT})"),
    "destination_lon": Role("lon", f"{DESTINATION}({LON})"),
    "destination_lat": Role("lat", f"{DESTINATION}({LAT})"),
}
ROLES = {
    "request": Role("id", "request(id)?", "id", TRIP),
    "departure": Role("time", "depart(ure)?(time)?", TIME, "starttime", required=True),
    "links": Role("other", "links?(ids)?", "route|path"),
    "driver": DRIVER,
    **ENDS,
}
LINK_ID = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,;\[\]"']+)""")
FIRST_TIME, LAST_TIME = np.datetime64("1970-01-02"), np.datetime64("2200-01-01")


@dataclass(frozen=True, eq=False)
class Requests:
    """Parsed requests.

    Attributes:
        index: The index of the user's table.
        labels: Each request's own id, or else that index.
        departure: Naive local times.
        drivers: Each one's driver as text; empty if not given.
        links: Each one's link ids; None if it gives coordinates.
        ends: `[requests, 2, 2]`: the origin's and destination's longitude and latitude, or NaN.
    """

    index: pd.Index
    labels: pd.Index
    departure: np.ndarray
    drivers: np.ndarray
    links: list[Any]
    ends: np.ndarray

    def paths(self, known: Ids, roads: Roads) -> tuple[Paths, Ids]:
        """The checked routes in the codes of `known`, and the ids for their driver codes."""
        sizes = np.array([len(links) for links in self.links])
        self.refuse(sizes == 0, "has an empty route. Give it at least one link.")
        self.refuse(sizes > MAX_ROUTE_LINKS, f"has more than {MAX_ROUTE_LINKS:,} links. Split the route.")
        each, ids = pd.factorize(np.fromiter(chain.from_iterable(self.links), object), use_na_sentinel=False)
        names, owner = _texts(ids), np.repeat(np.arange(len(sizes)), sizes)
        codes = known.codes(names)[each]
        for at in np.flatnonzero(codes == 0)[:1]:
            raise InputError(
                f"Request {self.labels[owner[at]]} has link {names[each[at]]}, which is unknown to the "
                "model. Check the id, or update() the predictor with routes whose links= include it."
            )
        for at in np.flatnonzero(roads.breaks(roads.ids.codes(names)[each], owner))[:1]:
            raise InputError(
                f"Request {self.labels[owner[at]]} has a break: link {names[each[at]]} does not start where "
                f"link {names[each[at - 1]]} ends. Give every link of the route, in order."
            )
        driver, drivers = pd.factorize(self.drivers)
        return Paths(self.departure, driver + 1, sizes, codes, np.zeros(len(codes))), Ids(drivers)

    def with_links(self, rows: np.ndarray, links: Sequence[Any]) -> "Requests":
        found = dict(zip(rows.tolist(), links, strict=True))
        return replace(self, links=[found.get(row, given) for row, given in enumerate(self.links)])

    def refuse(self, faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            raise InputError(f"Request {self.labels[faulty.argmax()]} {fault}")


def read_requests(source: Any, timezone: str | None, **options: Any) -> Requests:
    """`source` is a DataFrame, a dict, a list of dicts, or a file that `read_table` reads with `options`."""
    if isinstance(source, Mapping):
        columnar = any(np.ndim(source[name]) for name in source if ROLES["departure"].candidates([name]))
        source = pd.DataFrame(source if columnar else [source])
    elif isinstance(source, list | tuple) and all(isinstance(item, Mapping) for item in source):
        source = pd.DataFrame(source)
    if options or not isinstance(source, pd.DataFrame):
        source = read_table(source, ROLES, others=False, timezone=timezone, **options).frame
    header = [str(name) for name in source.columns]
    found = {role: source.iloc[:, at[0]] for role in ROLES if (at := ROLES[role].candidates(header))}
    if not len(source) or "departure" not in found or not ("links" in found or ENDS.keys() <= found.keys()):
        raise InputError(
            f"Give at least one request, with a departure and either links or all of {', '.join(ENDS)}. "
            f"Found {len(source):,}, with: {some(header, 20) or 'no columns'}."
        )
    labels = pd.Index(found["request"]) if "request" in found else source.index
    ends = np.full((len(source), len(ENDS)), np.nan)
    if ENDS.keys() <= found.keys():
        ends = np.column_stack([pd.to_numeric(found[role], errors="coerce").astype(float) for role in ENDS])
    cells = found["links"].tolist() if "links" in found else [None] * len(source)
    located = np.isfinite(ends).all(1)
    links = [_links(cell, has_ends) for cell, has_ends in zip(cells, located, strict=True)]
    drivers = (
        _texts(found["driver"].to_numpy(object, na_value=""))
        if "driver" in found
        else np.full(len(source), "")
    )
    requests = Requests(
        source.index,
        labels,
        _departures(found["departure"], labels, timezone),
        drivers,
        links,
        ends.reshape(-1, 2, 2),
    )
    usable = (requests.departure >= FIRST_TIME) & (requests.departure < LAST_TIME)
    requests.refuse(~usable, "has a departure that is blank, before 1970 or after 2200. Check its time.")
    return requests


def _departures(column: pd.Series, labels: pd.Index, timezone: str | None) -> np.ndarray:
    if pd.api.types.is_datetime64_dtype(column):
        return column.to_numpy("datetime64[us]")
    times = [
        local_time(value, timezone, f"Request {label}: departure")
        for label, value in zip(labels, column.tolist(), strict=True)
    ]
    return pd.DatetimeIndex(times).to_numpy("datetime64[us]")


def _links(cell: Any, has_ends: bool) -> list[Any] | None:
    if isinstance(cell, str):
        links = ["".join(groups) for groups in LINK_ID.findall(cell)]
    elif pd.api.types.is_list_like(cell):
        links = np.asarray(cell).tolist() if hasattr(cell, "dtype") else list(cell)
    else:
        links = [] if pd.isna(cell) else [cell]
    return None if has_ends and not links else links


def _texts(ids: np.ndarray) -> np.ndarray:
    """Ids as text. A column with gaps turns whole numbers to floats, and 7.0 is still 7."""
    return np.array([str(int(one) if isinstance(one, float) and one.is_integer() else one) for one in ids])
