"""Reading trips from link traversals, or from GPS fixes and a map."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from keras_st.data.clock import Duration, duration
from keras_st.data.ids import Ids
from keras_st.data.routes import links as link_table
from keras_st.data.routes.assembly import assemble
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import Routes
from keras_st.data.tables import LAT, LON, TIME, Columns, Role, Source, read_table
from keras_st.errors import InputError, check_choice, some, warn

TRIP = "(trip|trajectory|traj|trace|track|journey|ride|order)(id)?"
DRIVER = Role("id", "driver(id)?", "(vehicle|taxi|cab|car|courier|device|user)(id)?")
TRAVERSALS = {
    "trip": Role("id", TRIP, required=True),
    "seq": Role("number", "seq(uence)?|position|step"),
    "link": Role("id", link_table.LINK, required=True),
    "time": Role("time", "(enter|entry|start)(time|ed(at)?)?", TIME, "departure(time)?", required=True),
    "seconds": Role("number", "seconds|(travel)?(time|duration)(s|sec|secs|seconds)", "traveltime|duration"),
    "exit_time": Role("time", "(exit|leave|end)(time|ed(at)?)?"),
    "driver": DRIVER,
}
FIXES = {
    "trip": Role("id", TRIP),
    "time": Role("time", TIME, required=True),
    "lat": Role("lat", LAT, required=True),
    "lon": Role("lon", LON, required=True),
    "driver": DRIVER,
}
TRIPS = {"trip": Role("id", TRIP, "id", required=True), "driver": DRIVER}
WARN_SHARE = 0.05


def read_routes(
    source: Source,
    links: Source | None = None,
    *,
    trips: Source | None = None,
    network: Source | None = None,
    known_after: Duration = "120s",
    bad_trips: str = "refuse",
    columns: Columns | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> Routes:
    """Read trips over a road network.

    Args:
        source: Traversals: `trip`, `link`, the `time` of entry, `seconds` or `exit_time`, and perhaps
            `seq` and `driver`. With `network`, GPS fixes: `trip` or `driver`, `time`, `lat` and `lon`.
        links: One row for each directed `link`, with any of `from_node`, `to_node`, `length_m`, `lanes`,
            `width_m`, `speed_limit`, `road_class`, `oneway`, `signal`, and a polyline as lists `lon` and
            `lat` or a WKT `geometry`. Without lengths or polylines, every link counts as 100 m.
        trips: One row for each `trip`, with its `driver`.
        network: An OpenStreetMap file, or a table of links with nodes and polylines, to match fixes to.
        known_after: How long after leaving a link its time is known.
        bad_trips: `"refuse"` or `"drop"` trips with an unknown link, a break or a negative time.
        columns: Your column for any of the roles above, in whichever table has that role.
        timezone: The city's zone, for times with an offset or in UTC.
        dayfirst: Whether 01/02 is 1 February, where the dates do not settle it.
        encoding: Of text files that are not UTF-8.
    """
    delay = duration(known_after, "known_after")
    check_choice("bad_trips", bad_trips, ("refuse", "drop"))
    if links is not None and network is not None:
        raise InputError("Give links= with traversals, or network= with GPS fixes, but not both.")
    named = dict(columns or {})
    for role in named:
        check_choice("role in columns=", role, {*TRAVERSALS, *FIXES, *link_table.ROLES})

    def options(roles: Collection[str]) -> dict[str, Any]:
        return {"columns": {role: named[role] for role in named if role in roles}, "encoding": encoding}

    roles = dict(TRAVERSALS if network is None else FIXES)
    if trips is not None:
        del roles["driver"]
    rows = read_table(source, roles, others=False, timezone=timezone, dayfirst=dayfirst, **options(roles))
    frame = rows.frame
    if trips is not None:
        frame["driver"] = _drivers(frame, read_table(trips, TRIPS, others=False, **options(TRIPS)).frame)
    if network is not None:
        from keras_st.data.routes.traces import match_traces, read_network

        roads = read_network(network, **options(link_table.ROLES.keys() - FIXES.keys()))
        traversals, report = match_traces(frame, roads)
        routes = assemble(traversals, roads, delay, "drop")
    else:
        roads = _bare(frame) if links is None else link_table.read_links(links, **options(link_table.ROLES))
        routes = assemble(_timed(frame), roads, delay, bad_trips)
        report = routes.report
    report = replace(report, columns=rows.columns, notes=(*rows.notes, *report.notes))
    if report.kept < (1 - WARN_SHARE) * report.read:
        warn(str(report))
    return replace(routes, timezone=rows.timezone, report=report)


def _timed(traversals: pd.DataFrame) -> pd.DataFrame:
    if "seconds" in traversals:
        return traversals
    if "exit_time" not in traversals:
        raise InputError(
            "The traversals have no column that looks like 'seconds' or 'exit_time'. "
            "Name yours with columns={'seconds': ...}."
        )
    return traversals.assign(seconds=(traversals["exit_time"] - traversals["time"]).dt.total_seconds())


def _bare(traversals: pd.DataFrame) -> Roads:
    ids = traversals["link"].dropna().drop_duplicates().sort_values(ignore_index=True)
    return link_table.read_links(ids.to_frame())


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
