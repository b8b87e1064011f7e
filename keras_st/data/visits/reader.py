"""From check-in, cell-record and GPS files to `Visits`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from keras_st.data.clock import Duration
from keras_st.data.reading import remembers
from keras_st.data.report import Report
from keras_st.data.tables import (
    LAT,
    LON,
    TIME,
    Columns,
    LoadedTable,
    Role,
    RowBlock,
    Source,
    find_files,
    read_table,
)
from keras_st.data.tables.parts import SourceFile
from keras_st.data.visits import google, gps, libcity
from keras_st.data.visits.filters import Filters
from keras_st.data.visits.visits import Visits
from keras_st.errors import DataWarning, InputError, some, warn

PERSON = "(user|usr|person|subscriber|customer|member|device|agent|entity)"
PLACE = "(venue|poi|place|location|loc|spot|business|cell|tower|celltower|antenna|basestation|station|site)"
ROLES = {
    "user": Role("id", f"{PERSON}(id)?|uid", "imsi|msisdn|caid|(vehicle|taxi|card)(id)?"),
    "time": Role(
        "time",
        f"local({TIME})|({TIME})local",
        f"(utc|checkin|visit|arrival|start)?({TIME})(utc)?",
        "(created|started|tracked|visited|checkedin)at|(utc|checkin|visit)?date|checkin|when|timestampms",
        required=True,
    ),
    "place": Role("id", f"{PLACE}id|placekey", PLACE, f"{PLACE}name"),
    "lat": Role("lat", LAT, PLACE + LAT),
    "lon": Role("lon", LON, PLACE + LON),
    "category": Role("text", f"{PLACE}?cat(egory)?(name)?", f"{PLACE}?cat(egory)?id"),
    "session": Role("id", "session(id)?", "traj(ectory)?id"),
    "utc_offset": Role("number", "(timezone|tz|utc)offset(in)?(min|minutes)?|timezone"),
}
# The two public layouts that have no header line.
FOURSQUARE = ("user", "place", "category_id", "category", "lat", "lon", "utc_offset", "utc_time")
SNAP = ("user", "time", "lat", "lon", "place")


# The filters that count would empty one day's file, so they are not among these.
@remembers(
    "columns", "timezone", "dayfirst", "encoding", "sessions", "collapse", "min_stay", "min_gap",
    "stay_radius", "max_gap",
)  # fmt: skip
def read_visits(
    source: Source,
    *,
    like: Any = None,
    columns: Columns | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    sessions: Duration | None = None,
    collapse: bool = False,
    min_stay: Duration | None = None,
    min_gap: Duration | None = None,
    min_place_visits: int = 1,
    min_user_visits: int = 1,
    min_session_visits: int = 1,
    min_sessions: int = 1,
    stay_radius: float = 100,
    max_gap: Duration = "30min",
) -> Visits:
    """Read who was where and when. Rows with no user, time or place, and duplicates, are dropped and counted.

    Coordinates without a place column are GPS fixes, which become stays and places. The filters
    are off by default, because each changes the question that a model answers.

    Args:
        source: A path, glob, folder, list or DataFrame: tables, LibCity's `.dyna`, GPX, `.plt`, or
            Google's location history.
        like: A predictor, a client or visits, whose reading options apply unless you give others. The four
            filters that count do not carry over. With a predictor, places found from GPS take its ids.
        columns: Your column for any of `user`, `time`, `place`, `lat`, `lon`, `category`, `session` and
            `utc_offset` (minutes), where its name does not show it. None switches a role off.
        timezone: The city's zone, to which UTC stamps and offsets are converted.
        dayfirst: Whether 01/02/2024 is in February, where the data does not show it.
        encoding: The text encoding, if not UTF-8.
        sessions: `"day"`, or the gap that ends a session, as `"24h"`. By default, any `session` column.
        collapse: Drop a visit to the same place as the one before it in its session.
        min_stay: Drop visits that are left sooner than this. For GPS, the shortest stay (5 minutes).
        min_gap: Drop visits that come sooner than this after the user's previous row.
        min_place_visits: Drop places with fewer visits.
        min_user_visits: Drop users with fewer visits.
        min_session_visits: Drop shorter sessions.
        min_sessions: Drop users with fewer sessions.
        stay_radius: For GPS, the metres within which fixes are one stay, and stays one place.
        max_gap: For GPS, the longest silence that a stay may span.
    """
    if like is not None and not hasattr(type(like), "reading") and not isinstance(like, Visits):
        raise InputError(
            f"like= takes a predictor, a client or visits, not {like!r}. Open a file with load()."
        )
    filters = Filters(
        min_place_visits,
        min_user_visits,
        min_stay,
        min_gap,
        sessions,
        collapse,
        min_session_visits,
        min_sessions,
    )
    rows = _read_rows(source, columns=columns, timezone=timezone, dayfirst=dayfirst, encoding=encoding)
    frame = rows.frame
    dropped: dict[str, int] = {}
    _check_roles(rows)
    if is_gps := "place" not in frame:
        frame, dropped = gps.to_stays(frame, stay_radius, min_stay or "5min", max_gap)
        filters = replace(filters, min_stay=None)
    frame, filtered = filters.apply(frame)
    report = Report(len(rows.frame), dropped | filtered, rows.columns, rows.notes)
    # One day's file may not show what this one did.
    settled = {"timezone": rows.timezone, "dayfirst": rows.dayfirst}
    reading = {name: value for name, value in settled.items() if value is not None}
    visits = Visits(frame, rows.timezone, report, reading, stay_radius if is_gps else None)
    return like.aligned(visits) if is_gps and hasattr(like, "aligned") else visits


def _files(source: Source) -> list[Path]:
    """The files that `source` names or, as a folder, holds at any depth."""
    if isinstance(source, pd.DataFrame):
        return []
    is_folder = isinstance(source, str | Path) and Path(source).expanduser().is_dir()
    return sorted(Path(str(source)).expanduser().rglob("*")) if is_folder else find_files(source)


def _read_rows(source: Source, **options: Any) -> RowBlock:
    files = _files(source)
    if tracks := list(filter(gps.is_track, files)):
        source = gps.read_tracks(tracks)
    elif timelines := list(filter(google.is_timeline, files)):
        source = google.read_timelines(timelines)
    if dyna := libcity.dyna_file(source):
        return libcity.with_places(read_table(dyna, ROLES, **options), dyna, options["encoding"])
    with LoadedTable(source, ROLES, names=FOURSQUARE, **options) as table:
        first = table.parts[0]
        headerless = tuple(first.header) == FOURSQUARE
        names = _layout(first) if headerless else None
        has_offsets = names == FOURSQUARE if headerless else table.has("utc_offset")
    if not has_offsets or options["timezone"]:
        return read_table(source, ROLES, names=names, **options)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return _on_local_clock(read_table(source, ROLES, names=names, **options))


def _layout(part: SourceFile) -> tuple[str, ...] | None:
    """The public layout of a file with no known header: that of its width, if it starts with a number."""
    filled = [values[0] for position in range(len(part.header)) if (values := part.sample(position))]
    fits = (names for names in (FOURSQUARE, SNAP) if len(filled) == len(names) and filled[0].isdigit())
    return next(fits, None)


def _on_local_clock(rows: RowBlock) -> RowBlock:
    """UTC times moved by each row's own offset."""
    offsets = rows.frame["utc_offset"]
    if rows.timezone != "UTC":
        return rows
    if not (offsets % 15 == 0).any():
        raise InputError(
            f"Times are in UTC, and {rows.columns['utc_offset']!r} does not hold offsets in minutes. "
            "Name the city's zone with timezone=."
        )
    frame = rows.frame.assign(time=rows.frame["time"] + pd.to_timedelta(offsets, unit="min"))
    notes = tuple(note for note in rows.notes if "UTC" not in note)
    return replace(rows, frame=frame, notes=notes, timezone=None)


def _check_roles(rows: RowBlock) -> None:
    frame = rows.frame
    is_gps = "place" not in frame and "lat" in frame and "lon" in frame
    if not is_gps and (missing := [role for role in ("user", "place") if role not in frame]):
        mend = ", ".join(f"{role!r}: ..." for role in missing)
        found = some((rows.columns.get(name, name) for name in frame), 40)
        raise InputError(
            f"The data has no column that looks like {' or '.join(map(repr, missing))}. Its columns are: "
            f"{found}. Name yours with columns={{{mend}}}."
        )
    if is_gps and "user" not in frame:
        warn("The fixes have no user column, so they are read as one person's. Name one with columns=.")
