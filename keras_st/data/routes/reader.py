"""Reading trips: link traversals, or GPS fixes, trip records and polylines with a map."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from keras_st.data.clock import Duration, duration
from keras_st.data.ids import Ids
from keras_st.data.reading import remembered, remembers
from keras_st.data.routes import links as link_table
from keras_st.data.routes.assembly import NoTripError, assemble, unfinished
from keras_st.data.routes.growing import merged, reopened
from keras_st.data.routes.layouts import DRIVER, LAYOUTS, ROLES, TRIP, find_layout, own_columns
from keras_st.data.routes.roads import Roads, bare_roads
from keras_st.data.routes.routes import Routes, Tail
from keras_st.data.tables import Columns, Role, RowBlock, Source, read_table
from keras_st.data.tables.roles import check_columns
from keras_st.errors import InputError, check_choice, some, warn

TRIPS = {"trip": Role("id", TRIP, "id", required=True), "driver": DRIVER}
WARN_SHARE = 0.05
PORTO_SPACING = "15s"


@remembers("known_after", "bad_trips", "fix_every", "columns", "timezone", "dayfirst", "encoding")
def read_routes(
    source: Source,
    links: Source | None = None,
    *,
    trips: Source | None = None,
    network: Source | None = None,
    like: Any = None,
    known_after: Duration = "120s",
    bad_trips: str = "refuse",
    fix_every: Duration | None = None,
    columns: Columns | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> Routes:
    """Read trips over a road network.

    Args:
        source: Traversals: `trip`, `link`, the `time` of entry, `seconds` or `exit_time`, and perhaps
            `seq` and `driver`. With a network, one of three others. GPS fixes: `trip` or `driver`, `time`,
            `lat` and `lon`. Trip records: `time`, `exit_time` or `seconds`, `lat`, `lon`, `end_lat` and
            `end_lon`. Polylines: `time` and a `path`.
        links: One row for each directed `link`, with any of `from_node`, `to_node`, `length_m`, `lanes`,
            `width_m`, `speed_limit`, `road_class`, `oneway`, `signal`, and a polyline as lists `lon` and
            `lat` or a `geometry`. Without lengths or polylines, every link counts as 100 m.
        trips: One row for each `trip`, with its `driver`.
        network: An OpenStreetMap file, a map file such as a shapefile, or a table of links with polylines.
        like: A predictor or `Routes`, whose network and reading options apply unless others are given.
        known_after: How long after leaving a link its time is known.
        bad_trips: `"refuse"` or `"drop"` traversals' trips with an unknown link, a break or a negative time.
        fix_every: The time between a polyline's points, if they are fixes.
        columns: Your column for any of the roles above, in whichever table has that role.
        timezone: The city's zone, for times with an offset or in UTC. By default, that of the positions.
        dayfirst: Whether 01/02 is 1 February, where the dates do not settle it.
        encoding: Of text files that are not UTF-8.
    """
    reader = _Reader(known_after, bad_trips, fix_every, check_columns(columns), timezone, dayfirst, encoding)
    if links is not None and network is not None:
        raise InputError("Give links= with traversals, or network= with positions, but not both.")
    if like is not None and not hasattr(like, "reading"):
        raise InputError(f"like= must be a travel-time predictor or Routes, not {type(like).__name__}.")
    roads: Roads | None
    if network is not None:
        from keras_st.data.routes.network import read_network

        named = {role: name for role, name in reader.columns.items() if role not in ("lat", "lon")}
        roads = read_network(network, columns=own_columns(named, link_table.ROLES), encoding=encoding)
        layout = find_layout(source, reader.columns, encoding, "fixes")
    elif links is not None:
        roads, layout = link_table.read_links(links, **reader.options(link_table.ROLES)), "traversals"
    else:
        roads = getattr(like, "roads", None)
        roads, layout = None if roads is None or roads.is_bare else roads, reader.layout(source, roads)
    rows = reader.rows(source, layout, roads, trips)
    return reader.routes(
        rows, layout, roads or bare_roads(rows.frame["link"].dropna().sort_values().unique())
    )


def extended(routes: Routes, source: Source, trips: Source | None) -> Routes:
    """`Routes.extended`."""
    if isinstance(source, pd.DataFrame) and source.empty:
        return routes
    options: dict[str, Any] = routes.reading | {
        "timezone": routes.timezone,
        "columns": remembered(routes.reading.get("columns", {})),
    }
    reader, roads = _Reader(**options), routes.roads
    layout = reader.layout(source, roads)
    rows = reader.rows(source, layout, roads, trips)
    if roads.is_bare:
        roads = bare_roads(roads.ids.extended(rows.frame["link"].dropna().unique()).values)
    settled, frame = reopened(routes, layout, rows.frame)
    try:
        new = reader.routes(replace(rows, frame=frame), layout, roads, quiet=True)
    except NoTripError as error:  # A few pings seldom cover a link, but the next may complete one.
        return replace(routes, report=error.report, tail=error.tail or routes.tail)
    return merged(settled, new, numbered="trip" not in frame)


@dataclass
class _Reader:
    known_after: Duration = "120s"
    bad_trips: str = "refuse"
    fix_every: Duration | None = None
    columns: Any = None
    timezone: str | None = None
    dayfirst: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.delay, self.columns = duration(self.known_after, "known_after"), self.columns or {}
        check_choice("bad_trips", self.bad_trips, ("refuse", "drop"))
        for role in self.columns:
            check_choice("role in columns=", role, {*ROLES, *link_table.ROLES})

    def options(self, roles: dict[str, Role]) -> dict[str, Any]:
        return {"columns": own_columns(self.columns, roles), "encoding": self.encoding}

    def layout(self, source: Source, roads: Roads | None) -> str:
        """That of a source which came without a map of its own."""
        layout = find_layout(source, self.columns, self.encoding, "traversals")
        if layout != "traversals" and not (roads and roads.is_routable):
            raise InputError("These rows have positions and no links, so they need a map. Give network=.")
        return layout

    def rows(self, source: Source, layout: str, roads: Roads | None, trips: Source | None) -> RowBlock:
        roles = dict(LAYOUTS[layout])
        if trips is not None:
            del roles["driver"]
        clock = {"timezone": self.timezone, "dayfirst": self.dayfirst, "near": roads and roads.somewhere}
        rows = read_table(source, roles, others=False, **clock, **self.options(roles))
        frame = rows.frame
        if trips is not None:
            listed = read_table(trips, TRIPS, others=False, **self.options(TRIPS)).frame
            frame["driver"] = _drivers(frame, listed)
        # A duration that does not say its unit is trusted only where there is nothing else.
        stated = "seconds" in frame and (layout == "traversals" or "seconds" in self.columns)
        if "exit_time" in frame and not (stated or "sec" in rows.columns.get("seconds", "").lower()):
            frame["seconds"] = (frame["exit_time"] - frame["time"]).dt.total_seconds()
        if "seconds" not in frame and layout in ("traversals", "ends"):
            raise InputError(
                "The trips have no column that looks like 'seconds' or 'exit_time'. "
                "Name yours with columns={'seconds': ...}."
            )
        return rows

    def routes(self, rows: RowBlock, layout: str, roads: Roads, quiet: bool = False) -> Routes:
        if layout == "traversals":
            routes = assemble(rows.frame, roads, self.delay, self.bad_trips)
            routes = replace(routes, tail=Tail(layout, "trip", unfinished(rows.frame, "trip")))
        else:
            laid = self._laid(rows, layout, roads)
            routes = assemble(laid.rows, roads, self.delay, "drop")
            routes = replace(routes, trip_ids=laid.ids[routes.trip_ids], report=laid.report, tail=laid.tail)
        report = replace(routes.report, columns=rows.columns, notes=(*rows.notes, *routes.report.notes))
        if report.kept < (1 - WARN_SHARE) * report.read and not (quiet and layout == "fixes"):
            warn(str(report))
        found = {"timezone": rows.timezone, "dayfirst": rows.dayfirst}
        reading = {name: value for name, value in found.items() if value is not None}
        return replace(routes, timezone=rows.timezone, report=report, reading=reading)

    def _laid(self, rows: RowBlock, layout: str, roads: Roads) -> Any:
        from keras_st.data.routes.records import from_ends, from_polylines

        if layout == "ends":
            return from_ends(rows.frame, roads)
        if layout == "polylines":
            return from_polylines(rows.frame, roads, self._spacing(rows))
        from keras_st.data.routes.traces import match_traces

        return match_traces(rows.frame, roads)

    def _spacing(self, rows: RowBlock) -> pd.Timedelta | None:
        if self.fix_every is not None:
            return duration(self.fix_every, "fix_every")
        if "seconds" in rows.frame:
            return None
        if rows.columns["path"] != "POLYLINE":
            raise InputError(
                f"Nothing says how long the trips in {rows.columns['path']!r} took. Give the time between "
                "their points as fix_every='15s', or name a column with columns={'seconds': ...}."
            )
        return pd.Timedelta(PORTO_SPACING)


def _drivers(rows: pd.DataFrame, trips: pd.DataFrame) -> Any:
    if "driver" not in trips or "trip" not in rows:
        raise InputError("trips= needs a driver or vehicle column, and both tables a trip. Use columns=.")
    trips = trips.dropna().drop_duplicates().convert_dtypes()
    ids = trips["trip"]
    if not ids.is_unique:
        raise InputError(f"trips= gives several drivers for trips {some(ids[ids.duplicated()])}. Keep one.")
    codes = Ids(ids).codes(rows["trip"])
    if not codes.any():
        wanted = some(rows["trip"].unique(), 3)
        raise InputError(f"trips= has none of the trips, such as {wanted}. Its own: {some(ids, 3)}.")
    return trips["driver"].array.take(codes - 1, allow_fill=True)
