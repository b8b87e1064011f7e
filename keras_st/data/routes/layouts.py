"""The four ways in which a table can hold trips, and which of them a source has."""

from collections.abc import Mapping

from keras_st.data.demand.columns import ROLES as TRIP_ENDS
from keras_st.data.reading import Remembered
from keras_st.data.routes.lines import line_points
from keras_st.data.routes.links import LINK
from keras_st.data.tables import LAT, LON, TIME, Columns, LoadedTable, Role, Source, plain_name
from keras_st.data.tables.points import PATH, holds
from keras_st.data.tables.roles import as_names

TRIP = "(trip|trajectory|traj|trace|track|journey|ride|order)(id)?"
DRIVER = Role("id", "driver(id)?", "(vehicle|taxi|cab|car|courier|device|user)(id)?", "hacklicense|medallion")
SECONDS = Role(
    "number",
    "(trip)?seconds|(travel|trip)?(time|duration)(in)?(s|sec|secs|seconds)",
    "traveltime|(trip)?duration",
)
RECORD = {
    "trip": Role("id", TRIP, "id"),
    "time": TRIP_ENDS["time"],
    "exit_time": TRIP_ENDS["end_time"],
    "seconds": SECONDS,
    "driver": DRIVER,
}
LAYOUTS: dict[str, dict[str, Role]] = {
    "traversals": {
        "trip": Role("id", TRIP, required=True),
        "seq": Role("number", "seq(uence)?|position|step"),
        "link": Role("id", LINK, required=True),
        "time": Role("time", "(enter|entry|start)(time|ed(at)?)?", TIME, "departure(time)?", required=True),
        "seconds": SECONDS,
        "exit_time": Role("time", "(exit|leave|end)(time|ed(at)?)?"),
        "driver": DRIVER,
    },
    "fixes": {
        "trip": Role("id", TRIP),
        "time": Role("time", TIME, required=True),
        "lat": Role("lat", LAT, required=True),
        "lon": Role("lon", LON, required=True),
        "driver": DRIVER,
    },
    "ends": RECORD
    | {
        role: Role(TRIP_ENDS[role].kind, *(name.pattern for name in TRIP_ENDS[role].names), required=True)
        for role in ("lat", "lon", "end_lat", "end_lon")
    },
    "polylines": RECORD
    | {
        "path": Role(
            "other", "polyline|(the)?geom(etry)?|wkt|linestring", "path|route|trace|trajectory", required=True
        )
    },
}
ROLES = LAYOUTS["traversals"] | LAYOUTS["polylines"] | LAYOUTS["ends"]


def find_layout(source: Source, named: Columns, encoding: str | None, usual: str) -> str:
    """The layout that the columns show, or else the `usual` one, whose reader names what is lacking."""
    with LoadedTable(source, ROLES, encoding=encoding) as table:
        header = set(map(plain_name, table.parts[0].header))

        def has(role: str) -> bool:
            names = as_names(named.get(role))
            found = any(plain_name(name) in header or name.isdecimal() for name in names)
            return found or (table.has(role) and (role not in named or isinstance(named[role], Remembered)))

        timed = has("seconds") or has("exit_time")
        if has("path") and ("path" in named or _holds_lines(table)):
            return "polylines"
        if usual == "traversals" and has("link") and (timed or not has("lat")):
            return "traversals"
        if timed and (has("end_lat") or (usual == "fixes" and not has("lat"))):
            return "ends"
        return "fixes" if has("lat") else usual


def _holds_lines(table: LoadedTable) -> bool:
    part = table.parts[0]
    at = next(iter(ROLES["path"].candidates(part.header)), None)
    if at is None:  # It is a field of a nested document.
        return True
    if part.frame is None:
        return holds(PATH, part.sample(at)) or (
            bool(part.types) and part.type(at) == "binary" and not table.has("lat")
        )
    return any(len(line_points(cell)) > 1 for cell in part.frame.iloc[:50, at])


def own_columns(named: Columns, roles: Mapping[str, Role]) -> Columns:
    return {role: named[role] for role in named if role in roles}
