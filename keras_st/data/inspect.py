"""How a file would be read, in words."""

import os
import warnings
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import MINUTE
from keras_st.data.demand.columns import ROLES
from keras_st.data.demand.libcity import find_libcity
from keras_st.data.tables import LoadedTable, Role, Source
from keras_st.data.tables.parts import SAMPLE_ROWS
from keras_st.data.tables.roles import check_columns
from keras_st.data.visits.google import is_timeline
from keras_st.data.visits.gps import is_track
from keras_st.errors import DataWarning, check_choice

KINDS = ("demand", "visits", "routes")
SIGNS = {
    "link": Role("id", "(link|edge|segment)(id)?"),
    "user": Role("id", "(user|person|entity|device)(id)?|uid"),
    "mover": Role("id", "(vehicle|taxi|cab|car|driver|bus|track|trace|traj(ectory)?|trip)(id)?", "id"),
    "place": Role("id", "(place|venue|poi|location)(id)?"),
    "left_at": Role("time", "(finished|left)(at)?"),
}
FIX_MINUTES = 15  # The usual time between two fixes of one device is at most this.


def inspect_file(source: Source, kind: str | None = None, **options: Any) -> str:
    """The period, extent, columns and rows of `source`, and the call that reads it.

    Args:
        source: What a reader takes.
        kind: "demand", "visits" or "routes". By default its columns, its first rows and `options` decide.
        **options: The reader's.
    """
    if kind is None:
        kind, options = _kind(source, options)
    check_choice("kind", kind, KINDS)
    reader = getattr(import_module(f"keras_st.data.{kind}.reader"), f"read_{kind}")
    for name in options:
        check_choice(f"option of read_{kind}", name, list(signature(reader).parameters)[1:])
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The report says the same.
        data = reader(source, **options)
    width = max(map(len, data.report.columns), default=0)
    columns = [f"  {role:{width}}  {column}" for role, column in data.report.columns.items()]
    arguments = [_spelt(source), *(f"{name}={_spelt(value)}" for name, value in options.items())]
    sections = [
        [repr(data), *_extent(data)],
        ["Columns:", *columns] if columns else [],
        [repr(data.report)],
        ["Read it with:", f"  kst.read_{kind}({', '.join(arguments)})"],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _kind(source: Source, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The kind of data, and the options with any that its reader will need."""
    if options.keys() & {"links", "trips", "network"}:
        return "routes", options
    if options.keys() - {"columns", "timezone", "dayfirst", "encoding"}:
        visiting = signature(import_module("keras_st.data.visits.reader").read_visits).parameters
        return "visits" if options.keys() <= visiting.keys() else "demand", options
    if libcity := find_libcity(source):
        return "visits" if {"location", "coordinates"} & set(libcity.channels) else "demand", options
    if isinstance(source, str | os.PathLike) and _holds_tracks(Path(source)):
        return "visits", options
    named, roles = check_columns(options.get("columns")), ROLES | SIGNS
    given: dict[str, Any] = options | {"timezone": options.get("timezone") or "UTC"}
    given["columns"] = {role: name for role, name in named.items() if role in roles}
    with LoadedTable(source, roles, **given) as table:
        if "link" in named or table.has("link"):
            return "routes", options
        if "place" in named or _holds_visits(table):
            return "visits", options
        if not _holds_fixes(table):
            return "demand", options
        if table.has("mover") and not table.has("user"):
            options = options | {"columns": named | {"user": table.column("mover")}}
        return "visits", options


def _holds_visits(table: LoadedTable) -> bool:
    """Whether rows are a user's check-ins or stays. SNAP's and Foursquare's check-ins have no header."""
    first_row = table.parts[0].layout.first_row
    if len(first_row) in (5, 8) and first_row[0].isdigit() and not table.named:
        return True
    stays = table.has("lat") and (table.has("left_at") or table.has("end_time"))
    return table.has("user") and (table.has("place") or stays) and not _holds_demand(table)


def _holds_demand(table: LoadedTable) -> bool:
    return any(map(table.any_has, ("end_lat", "end_region", "count")))


def _holds_fixes(table: LoadedTable) -> bool:
    """Whether the first rows follow something: each soon after its last, and near it if it has no id."""
    if not table.has("time", "lat", "lon") or table.has("region") or _holds_demand(table):
        return False
    who = next((role for role in ("user", "mover") if table.has(role)), "user")
    rows = table.select(["time", "lat", "lon", who])[0]
    fixes = table.engine.frame(f"{rows} LIMIT {SAMPLE_ROWS}").dropna(subset=["time", "lat", "lon"])
    moves = fixes.sort_values("time").groupby(who, dropna=False)[["time", "lat", "lon"]].diff().dropna()
    if 2 * len(moves) <= len(fixes) or not pd.Timedelta(0) < moves["time"].median() <= FIX_MINUTES * MINUTE:
        return False
    spread = np.hypot(fixes["lat"].std(), fixes["lon"].std())
    return table.has(who) or bool(np.hypot(moves["lat"], moves["lon"]).median() < spread / 20)


def _holds_tracks(path: Path) -> bool:
    files = filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
    return any(is_track(file) or is_timeline(file) for file in files)


def _extent(data: Any) -> list[str]:
    bounds = getattr(getattr(data, "layout", None), "bounds", None)
    tables = (getattr(data, name, None) for name in ("regions", "places", "frame"))
    placed = next(
        (t for t in tables if isinstance(t, pd.DataFrame) and "lat" in t and t["lat"].notna().any()), None
    )
    if bounds is None and placed is not None:
        bounds = (*placed[["lon", "lat"]].min(), *placed[["lon", "lat"]].max())
    return ["Longitude {0:.4f} to {2:.4f}, latitude {1:.4f} to {3:.4f}".format(*bounds)] if bounds else []


def _spelt(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if isinstance(value, pd.DataFrame):
        return "frame"
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)
