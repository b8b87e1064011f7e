"""How a file would be read, in words."""

import os
import warnings
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from keras_st.data.demand.columns import ROLES
from keras_st.data.demand.libcity import find_libcity
from keras_st.data.tables import LoadedTable, Role, Source, plain_name
from keras_st.errors import DataWarning, check_choice

KINDS = ("demand", "visits", "routes")
SIGNS = {
    "link": Role("id", "(link|edge|segment)(id)?"),
    "user": Role("id", "(user|person|entity|device)(id)?|uid"),
    "place": Role("id", "(place|venue|poi)(id)?|location"),
}


def inspect_file(source: Source, kind: str | None = None, **options: Any) -> str:
    """The period, extent, columns and rows of `source`, and the call that reads it.

    Args:
        source: What a reader takes.
        kind: "demand", "visits" or "routes". By default its columns and `options` decide.
        **options: The reader's.
    """
    kind = kind or _kind(source, options)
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


def _kind(source: Source, options: dict[str, Any]) -> str:
    if options.keys() & {"links", "trips", "network"}:
        return "routes"
    if options.keys() - {"columns", "timezone", "dayfirst", "encoding"}:
        visiting = signature(import_module("keras_st.data.visits.reader").read_visits).parameters
        return "visits" if options.keys() <= visiting.keys() else "demand"
    if libcity := find_libcity(source):
        return "visits" if {"location", "coordinates"} & set(libcity.channels) else "demand"
    if isinstance(source, str | os.PathLike) and _holds_tracks(Path(source)):
        return "visits"
    named = options.get("columns") or {}
    with LoadedTable(source, ROLES | SIGNS, encoding=options.get("encoding")) as table:
        if "link" in named or table.has("link"):
            return "routes"
        # SNAP's and Foursquare's check-ins have no header: their first line begins with a user's number.
        headerless = plain_name(table.parts[0].header[0]).isdigit()
        return "visits" if "place" in named or table.has("user", "place") or headerless else "demand"


def _holds_tracks(path: Path) -> bool:
    return any(
        file.suffix.lower() in (".gpx", ".plt") for file in (path.rglob("*") if path.is_dir() else [path])
    )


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
