"""From a file of trips, or of counts, to a `Demand`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import MINUTE, Duration, Moment, local_time, step_length, to_minutes
from keras_st.data.demand.calendar import check_holidays
from keras_st.data.demand.columns import REGION_ROLES, ROLES
from keras_st.data.demand.counting import Trips
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.findings import check_not_counts, nothing_kept, strangers
from keras_st.data.demand.grid import cells_in, check_cells
from keras_st.data.demand.layout import Bounds, Layout, check_bounds
from keras_st.data.demand.libcity import find_libcity
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.period import Missing, Timeline, dense_run, find_period
from keras_st.data.demand.plan import Plan
from keras_st.data.demand.regions import read_regions
from keras_st.data.report import Report
from keras_st.data.tables import Columns, Role, Source, Table, own_ids
from keras_st.data.tables.roles import as_names
from keras_st.errors import InputError, check_choice, check_count, warn

DEFAULT_STEP = 30
NOTABLE_LOSS = 0.25


def read_demand(
    source: Source,
    step: Duration | None = None,
    *,
    cell_size: float | None = None,
    shape: tuple[int, int] | None = None,
    bounds: Bounds | None = None,
    regions: Source | None = None,
    like: Any = None,
    start: Moment | None = None,
    end: Moment | None = None,
    missing: Missing = "auto",
    columns: Columns | None = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | Mapping[str, str] | None = None,
    weather: Source | None = None,
    holidays: str | None = None,
    max_daily_requests: int = 100,
) -> Demand:
    """Count trips per region and step: pickups, and drop-offs where the source has them.

    Args:
        source: Trips, a long table of counts, or a LibCity data set: a path, a glob, a list or a DataFrame.
        step: The length of a step. By default 30 minutes, or the step of a table of counts.
        cell_size: The side of a grid cell in metres, 700 by default.
        shape: The grid's rows and columns, in place of `cell_size`.
        bounds: The grid's west, south, east and north edges. By default the city, without its strays.
        regions: Zone polygons, a table of stations, or "stations" for the source's own, in place of a grid.
        like: A `Demand`, predictor or client whose regions, step, channels, time zone and holidays to use.
        start: When the period begins. By default with the dense run of pickups.
        end: When it ends, exclusive.
        missing: Which gaps are unknown instead of zero. "auto": whole days with no pickup. "zero": none, nor
            an unfinished last step. "unknown": all. A duration: those at least that long. A list: those days.
        columns: The column for any of these roles, or None to ignore a role: time, lat, lon, region,
            end_time, end_lat, end_lon, end_region, count (one column, or a list with one a channel), trip_id
            and user; and region_id, region_lat and region_lon in `regions`. Naming `user` keeps one request
            per user, region and step.
        timezone: The city's zone. Stamps in UTC or with an offset move to it, and its clock changes are unknown.
        dayfirst: Whether 01/02/2024 is in February, where the data does not show it.
        encoding: Of the text files, if not UTF-8. A dict sets "source", "regions" and "weather" apart.
        weather: A table of readings with their times.
        holidays: A country code, with an optional subdivision: "US" or "US-NY".
        max_daily_requests: With a `user` column, a user's day with more requests than this is spam.

    Returns:
        The counts. Its `report` accounts for every row.
    """
    check_count("max_daily_requests", max_daily_requests)
    check_cells(cell_size, shape)
    if not isinstance(columns or {}, Mapping):
        raise InputError(f"columns= maps roles to your columns, as {{'time': 'when'}}, not {columns!r}.")
    named, encodings = dict(columns or {}), _encodings(encoding)
    region_columns = {role: named.pop(role) for role in REGION_ROLES if role in named}
    length = None if step is None else step_length(step)
    gridded = {"cell_size": cell_size, "shape": shape, "bounds": bounds}
    model = _like(like, length, gridded | {"regions": regions})
    if regions is not None:
        _refuse_with("regions", gridded)
    if model:
        length, timezone, holidays = model.step, timezone or model.timezone, holidays or model.holidays
    holidays = None if holidays is None else check_holidays(holidays)
    bounds = None if bounds is None else check_bounds(bounds)
    if bounds and shape is None:
        shape = cells_in(bounds, cell_size)
    stations = isinstance(regions, str) and regions == "stations"
    plan = Plan(
        regions=model.regions if model else None,
        like=model,
        stations=stations,
        named=named.get("region") is not None,
        bounds=bounds,
        shape=None if shape is None else (int(shape[0]), int(shape[1])),
        cell_size=cell_size,
    )
    if regions is not None and not stations:
        plan = replace(plan, regions=read_regions(regions, region_columns, encodings["regions"]))
    if libcity := find_libcity(source):
        source, named = libcity.files, {"count": libcity.channels} | named
        if libcity.geo is not None and "row_id" in libcity.geo:
            plan = replace(plan, cells=libcity.geo)
        elif libcity.geo is not None and plan.regions is None:
            places = libcity.geo[["lat", "lon"]].assign(id=own_ids(libcity.geo["geo_id"]))
            plan = replace(plan, regions=read_regions(places, {}, None))
    # Each column of counts gets a role of its own.
    channels = as_names(named["count"]) if isinstance(named.get("count"), list | tuple) else []
    counts = {f"count {i + 1}": name for i, name in enumerate(channels)}
    named |= (counts | {"count": None, "end_count": None}) if counts else {}
    roles = ROLES | dict.fromkeys(counts, Role("count"))
    with Table(
        source, roles, columns=named, timezone=timezone, dayfirst=dayfirst, encoding=encodings["source"]
    ) as table:
        demand = _count(table, plan, named, counts, length, (start, end), missing, max_daily_requests)
    demand = replace(demand, layout=replace(demand.layout, holidays=holidays))
    return (
        demand
        if weather is None
        else demand.with_weather(weather, dayfirst=dayfirst, encoding=encodings["weather"])
    )


def _count(
    table: Table,
    plan: Plan,
    named: Columns,
    counts: dict[str, str],
    length: pd.Timedelta | None,
    span: tuple[Moment | None, Moment | None],
    missing: Missing,
    daily_cap: int,
) -> Demand:
    table.require("time")
    like = plan.like
    per_trip = table.any_has("trip_id") or (table.has("end_time") and table.has("end_lat"))
    if not counts and table.any_has("count") and ("count" in named or not per_trip):
        table.require("count")
        counts = {"count": "pickups"} | ({"end_count": "dropoffs"} if table.has("end_count") else {})
    key = plan.key(table, bool(counts))
    roles = plan.roles(table, key, dropoffs=not counts and (not like or "dropoffs" in like.channels))
    roles += [*counts] or [role for role in ("trip_id", "user") if table.any_has(role)]
    trips = Trips(table, roles, list(counts))
    start, end = (
        None if edge is None else int(to_minutes(local_time(edge, table.timezone, name)))
        for edge, name in zip(span, ("start", "end"), strict=True)
    )
    timeline = trips.timeline()
    run = dense_run(timeline, start, end)
    step = _step(run, length, bool(counts))
    period = find_period(timeline, run, step, (start, end), missing, table.timezone)
    found = plan.map(table, trips, period, key)
    channels = list(counts.values()) or ["pickups", "dropoffs"][: len(trips.ends)]
    check_size(len(period.observed), len(found.regions), len(channels))
    values, notes = trips.count(period, found.locator, len(found.regions), daily_cap)
    dropped = {reason: rows for reason, rows in trips.dropped.items() if rows}
    if sum(dropped.values()) == trips.read:
        raise nothing_kept(table, trips, period, found)
    if not counts and "count" not in named and not per_trip and trips.most_in_a_slot == 1:
        check_not_counts(table, run, values)
    if counts and trips.most_in_a_slot > max(1, step // run.resolution) and key != "position":
        notes.append("Several rows give a count for the same region and time. They were added up.")
        warn(notes[-1])
    if key == "id" and found.locator.outside in dropped:
        notes.append(f"Ids that are not among the regions: {strangers(trips, period, found)}.")
        if like:
            warn(notes[-1])
    if like:
        layout = replace(like, timezone=table.timezone)
        values = _pick_channels(values, channels, like.channels)
    else:
        if channels[-1] == "dropoffs" and not counts and not values[..., 1].any():
            channels, values = channels[:1], values[..., :1].copy()
        layout = Layout(
            found.regions, step * MINUTE, tuple(channels), found.grid, found.bounds, table.timezone
        )
    report = Report(trips.read, dropped, table.columns, (*table.notes, *period.notes, *notes))
    _warn_of_loss(
        report,
        asked=["outside the period"] * (span != (None, None)) + ["outside the bounds"] * bool(plan.bounds),
    )
    return Demand(values, period.observed, period.start, layout, report=report)


def _step(run: Timeline, length: pd.Timedelta | None, counted: bool) -> int:
    """The step in minutes. One finer than the times themselves would read as zeros between them."""
    resolution = run.resolution if len(run.minutes) > (1 if counted else 11) else 1
    if length is None:
        own = resolution >= 10 if counted else DEFAULT_STEP % resolution
        return resolution if own else DEFAULT_STEP
    step = length // MINUTE
    if step % resolution:
        message = (
            f"The times are rounded to {resolution} minutes, which a step of {step} does not hold evenly."
        )
        if counted:
            raise InputError(f"{message} Use step='{resolution}min' or a multiple of it.")
        warn(message)
    return step


def _pick_channels(values: np.ndarray, found: list[str], wanted: tuple[str, ...]) -> np.ndarray:
    if tuple(found) == wanted or len(found) == len(wanted) == 1:
        return values
    if not set(wanted) <= set(found):
        raise InputError(
            f"like= counts {', '.join(wanted)}, but the source gives {', '.join(found)}. "
            "Name the missing columns with columns=: end_time and the end's place, or a list for count."
        )
    return values[..., [found.index(name) for name in wanted]]


def _warn_of_loss(report: Report, asked: list[str]) -> None:
    lost = sum(rows for reason, rows in report.dropped.items() if reason not in asked)
    if lost > NOTABLE_LOSS * (lost + report.kept):
        warn(f"Many rows were dropped. {report}")


def _like(like: Any, step: pd.Timedelta | None, others: dict[str, object]) -> Layout | None:
    if like is None:
        return None
    layout = getattr(like, "layout", None)
    if not isinstance(layout, Layout):
        raise InputError(
            f"like= takes a Demand, a demand predictor or a client, not {type(like).__name__}. Open a saved one with load()."
        )
    _refuse_with("like", others | {"step": None if step == layout.step else step})
    return layout


def _refuse_with(name: str, others: Mapping[str, object]) -> None:
    if given := [f"{other}=" for other, value in others.items() if value is not None]:
        raise InputError(f"{name}= already decides what {' and '.join(given)} would. Leave one out.")


def _encodings(encoding: str | Mapping[str, str] | None) -> dict[str, str | None]:
    files = ("source", "regions", "weather")
    if not isinstance(encoding, Mapping):
        return dict.fromkeys(files, encoding)
    for name in encoding:
        check_choice("key of encoding=", name, files)
    return {name: encoding.get(name) for name in files}
