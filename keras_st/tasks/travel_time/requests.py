"""The routes that a user asks about, from a table, a list or a file."""

import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.routes.layouts import DRIVER, TRIP
from keras_st.data.routes.lines import line_points
from keras_st.data.tables import LAT, LON, TIME, Role, read_table
from keras_st.errors import InputError
from keras_st.tasks.travel_time.fields import Fields, Zone, city_times, unknown_zone

PLACES = {
    "origin": "(origin|from|start|pickup)",
    "destination": "(destination|dest|to|end|dropoff)",
    "position": "(position|current)",
}
ROLES = {
    "request": Role("id", "request(id)?", "id", TRIP),
    "departure": Role("time", "depart(ure)?(time)?", TIME, "starttime", required=True),
    "links": Role("other", "links?(ids)?", "route|path"),
    "waypoints": Role("other", "waypoints?"),
    "polyline": Role("other", "polyline|geometry"),
    "driver": DRIVER,
} | {
    f"{place}_{axis}": Role("number", f"{prefix}({pattern})")
    for place, prefix in PLACES.items()
    for axis, pattern in (("lat", LAT), ("lon", LON))
}
POINTS = {
    "id": Role("id", "id", "name"),
    "lat": Role("lat", LAT, required=True),
    "lon": Role("lon", LON, required=True),
}
# So that `Routes.trips`, or an answer, can be asked about again.
ECHOES = ("seconds", "whole", "live_share", "lower", "upper", "error")
LINK_ID = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,;\[\]"']+)""")
FIRST_TIME, LAST_TIME = np.datetime64("1970-01-02"), np.datetime64("2200-01-01")


@dataclass(frozen=True, eq=False)
class Requests:
    """Parsed requests. Places are `(lon, lat)`, and NaN where they are not given.

    Attributes:
        labels: Each request's own id, or else the `index` of the user's table.
        departure: Naive local times.
        drivers: Each one's driver as text; empty if not given.
        ends: `[requests, 2, 2]`: the origins and destinations, or None if no request can have them.
        links, waypoints, polylines, positions: By row, for the requests that have them.
    """

    index: pd.Index
    labels: pd.Index
    departure: np.ndarray
    drivers: np.ndarray
    ends: np.ndarray | None = None
    links: dict[int, list[Any]] = field(default_factory=dict)
    waypoints: dict[int, np.ndarray] = field(default_factory=dict)
    polylines: dict[int, np.ndarray] = field(default_factory=dict)
    positions: dict[int, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        usable = (self.departure >= FIRST_TIME) & (self.departure < LAST_TIME)
        self.refuse(
            np.flatnonzero(~usable),
            "has a departure that is blank, before 1970 or after 2200. Check its time.",
        )

    def refuse(self, rows: Any, fault: str) -> None:
        for row in rows:
            raise InputError(f"Request {self.labels[row]} {fault}")

    def __len__(self) -> int:
        return len(self.index)


def read_requests(source: Any, zone: Zone, **options: Any) -> Requests:
    """`source` is a DataFrame, a dict, a list of dicts, or a file that `read_table` reads with `options`."""
    if isinstance(source, Mapping):
        columnar = any(np.ndim(source[name]) for name in source if ROLES["departure"].candidates([name]))
        source = source if columnar else [source]
    if _is_file(source):
        source = _read_file(source, zone(), options)
    elif options:
        source = _read_file(pd.DataFrame(source), zone(), options)
    found = Fields.of(source, ROLES, "requests")
    found.check_names("request field", ROLES, ECHOES)
    origins, destinations, positions = (_places(found, place) for place in PLACES)
    ends = None if origins is None or destinations is None else np.stack([origins, destinations], 1)
    has_routes = ends is not None or "links" in found or "polyline" in found
    if not (len(found.index) and "departure" in found and has_routes):
        raise InputError(
            "Give at least one request, with a departure and either links, a polyline, or all of origin_lat, "
            f"origin_lon, destination_lat and destination_lon. {found.listing}"
        )
    labels = pd.Index(found.columns["request"]) if "request" in found else found.index
    requests = Requests(
        found.index,
        labels,
        city_times(found.columns["departure"], lambda row: f"Request {labels[row]}: departure", zone),
        found.texts("driver"),
        ends,
        {row: links for row, cell in found.filled("links").items() if (links := _links(cell))},
        {row: line_points(cell, latitude_first=True) for row, cell in found.filled("waypoints").items()},
        {row: line_points(cell) for row, cell in found.filled("polyline").items()},
        {} if positions is None else {row: at for row, at in enumerate(positions) if not np.isnan(at).all()},
    )
    _check(requests)
    return requests


def read_points(source: Any, name: str) -> tuple[pd.Index, np.ndarray]:
    """The ids and `[n, (lon, lat)]` of a table, a file or a list of `(lat, lon)`."""
    found = Fields.of(read_table(source, POINTS).frame if _is_file(source) else source, POINTS, name)
    if found.names == ["0", "1"]:
        found = Fields.of(pd.DataFrame(source).set_axis(["lat", "lon"], axis=1), POINTS, name)
    if not (len(found.index) and "lat" in found and "lon" in found):
        raise InputError(f"{name} must be a table of lat and lon. {found.listing}")
    ids = pd.Index(found.columns["id"]) if "id" in found else found.index
    return ids, np.c_[found.numbers("lon"), found.numbers("lat")]


def _is_file(source: Any) -> bool:
    first = source[0] if isinstance(source, list | tuple) and source else source
    return isinstance(first, str | os.PathLike)


def _read_file(source: Any, timezone: str | None, options: dict[str, Any]) -> pd.DataFrame:
    def read(timezone: str) -> pd.DataFrame:
        return read_table(source, ROLES, timezone=timezone, **options).frame

    frame = read(timezone or "UTC")
    # Only stamps with an offset change with the zone that they are read in.
    if timezone is None and not frame["departure"].equals(read("Etc/GMT-1")["departure"]):
        raise unknown_zone("The departures are")
    return frame


def _places(found: Fields, place: str) -> np.ndarray | None:
    axes = [f"{place}_lon", f"{place}_lat"]
    if len(given := [axis for axis in axes if axis in found]) == 1:
        raise InputError(f"The requests have {given[0]}, and need both {axes[1]} and {axes[0]}.")
    return np.column_stack([found.numbers(axis) for axis in axes]) if given else None


def _links(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        return ["".join(groups) for groups in LINK_ID.findall(cell)]
    if hasattr(cell, "dtype"):
        return np.ravel(cell).tolist()
    cells = cell if pd.api.types.is_list_like(cell) else [cell]
    return [one if isinstance(one, Hashable) else str(one) for one in cells]


def _check(requests: Requests) -> None:
    drawn = requests.links.keys() | requests.polylines.keys()
    if requests.ends is None:
        requests.refuse(
            sorted(set(range(len(requests))) - drawn), "has an empty route. Give it at least one link."
        )
    requests.refuse(requests.links.keys() & requests.polylines.keys(), "has links and a polyline. Give one.")
    requests.refuse(
        drawn & requests.waypoints.keys(), "has waypoints beside its route. They go with two ends."
    )
    requests.refuse(
        (row for row, points in requests.waypoints.items() if not len(points)),
        "has waypoints that cannot be read. Give a list of [lat, lon].",
    )
    requests.refuse(
        (row for row, points in requests.polylines.items() if len(points) < 2),
        "has a polyline without two readable points. Give a list of [lon, lat], GeoJSON or WKT.",
    )
