"""An open table, counted into a `Demand` with its report."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from keras_st.data.clock import DAY_MINUTES, MINUTE, to_minutes
from keras_st.data.demand.counting import REPEATED, Trips
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.findings import check_not_weekly, nothing_kept, strangers, were_local
from keras_st.data.demand.kinds import settle_kind
from keras_st.data.demand.layout import Layout
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.period import Timeline, Timing, dense_run, find_period
from keras_st.data.demand.plan import ReadPlan
from keras_st.data.demand.stations import ids_by_name
from keras_st.data.report import Report
from keras_st.data.tables import LoadedTable
from keras_st.errors import InputError, some, warn

DEFAULT_STEP = 30
NOTABLE_LOSS = 0.25
MAX_STRANGERS = 1000


class LocalStamps(Exception):
    """The table's stamps were moved to the zone of its positions, and should not have been."""


def count_table(
    table: LoadedTable,
    plan: ReadPlan,
    timing: Timing,
    channels: dict[str, str],
    daily_cap: int,
    before: Mapping[str, Any],
) -> Demand:
    """Count the table's rows, and note in `reading` what had to be found out about it.

    Args:
        channels: The roles that hold counts, with their channels' names, if the user listed several.
        before: The `reading` of `like=`.
    """
    table.require("time")
    like, totals = plan.like, list(before.get("totals", []))
    kind = settle_kind(table, channels, before.get("kind"), totals)
    counts = channels or ({} if kind == "trips" else _count_roles(table))
    key = plan.key(table, bool(counts))
    roles = plan.roles(table, key, dropoffs=not counts and (not like or "dropoffs" in like.channels))
    roles += [*counts] or [role for role in ("trip_id", "user") if table.any_has(role)]
    ids = ids_by_name(table, ["", "end_"][: 1 + ("end_time" in roles)]) if key == "id" else {}
    trips = Trips(table, roles, list(counts))
    if like and like.timezone is None and table.timezone == "UTC":
        raise InputError("The times are in UTC, but like= is on a local clock. Name its zone with timezone=.")
    trips.rename(ids)
    trips.count_files_once()

    timeline, edges = trips.timeline(), timing.edges(table.timezone)
    if were_local(table, timeline):
        raise LocalStamps
    run = dense_run(timeline, *edges)
    if not like:
        check_not_weekly(table, run, bool(counts))
    step = _step(run, timing, bool(counts))
    period = find_period(timeline, run, step, edges, timing, table.timezone)
    found = plan.map(table, trips, period, key)
    names = tuple(counts.values()) or ("pickups", "dropoffs")[: len(trips.ends)]
    check_size(len(period.observed), len(found.regions), len(names))
    values = trips.count(period, found.locator, len(found.regions), daily_cap)
    if trips.dropped.total() == trips.read:
        raise nothing_kept(table, trips, period, found)
    blank = None if timing.is_missing("zero") else trips.blanks(period, found.locator, len(found.regions))
    left_out = strangers(trips, period, found) if key == "id" and trips.dropped[found.locator.outside] else []

    notes = [*table.notes, *period.notes, *_count_notes(table, trips, key)]
    if left_out:
        notes.append(f"Ids that are not among the regions: {some(left_out)}.")
    if like and len(new := found.regions["id"][len(like.regions) :]):
        notes.append(f"New regions: {some(new)}.")
    report = Report(trips.read, dict(+trips.dropped), table.columns, tuple(notes))
    asked_for = {"outside the period": edges != (None, None), "outside the bounds": bool(plan.bounds or like)}
    _warn_of_loss(report, asked_for | {REPEATED: True})

    layout = Layout(found.regions, step * MINUTE, names, found.grid, found.bounds, table.timezone)
    if like:
        layout = replace(like, regions=found.regions, timezone=table.timezone)
    elif trips.dropped_ends.total() == timeline.rows.sum():
        layout = replace(layout, channels=names[:1])
    values = _pick_channels(values, names, layout.channels)
    reading = {
        "kind": kind,
        "found": {} if kind == "wide" else _found_columns(table, counts),
        "dayfirst": table.dayfirst,
        "totals": totals,
        "strangers": [*dict.fromkeys([*plan.strangers, *left_out])][:MAX_STRANGERS],
    }
    demand = Demand(values, period.observed, period.start, layout, report=report, reading=reading)
    return demand if blank is None else _with_blanks(demand, blank, run.minutes)


def _count_notes(table: LoadedTable, trips: Trips, key: str) -> Iterator[str]:
    if not trips.counts and table.has("count"):
        yield "Each row is one trip. To add up a column instead, name it with columns={'count': ...}."
    if lost := +trips.dropped_ends:
        yield f"Drop-offs left out: {'; '.join(f'{n:,} {why}' for why, n in lost.items())}."
    if trips.counts and key != "position" and trips.has_repeated_keys():
        warn(note := "Several rows give a count for the same region and time. They were added up.")
        yield note


def _found_columns(table: LoadedTable, counts: Collection[str]) -> dict[str, str | None]:
    """The columns of a table of counts, which the next file might not show as clearly."""
    return {role: table.column(role) for role in ("count", "region") if "count" in counts and table.has(role)}


def _with_blanks(demand: Demand, blank: np.ndarray, minutes: np.ndarray) -> Demand:
    """A step whose only rows are blank is unknown for every region. `minutes` are those that have a count."""
    counted = np.isin(
        np.arange(len(demand)), (minutes - to_minutes(demand.start)) // demand.layout.step_minutes
    )
    observed = demand.observed & ~blank.all(1) & (counted | ~blank.any(1))
    demand.counts[blank] = 0
    return replace(demand, observed=observed, unknown=blank if blank[observed].any() else None)


def _count_roles(table: LoadedTable) -> dict[str, str]:
    """The roles that hold counts, with their channels."""
    table.require("count")
    return {"count": "pickups"} | ({"end_count": "dropoffs"} if table.has("end_count") else {})


def _step(run: Timeline, timing: Timing, counted: bool) -> int:
    """The step in minutes. One finer than the times themselves would read as zeros between them."""
    spacing = run.spacing
    evidence = run.rows.sum() if spacing == DAY_MINUTES or len(run.minutes) > 3 else len(run.minutes)
    if not counted and (evidence < 12 or run.minutes[0] % spacing):  # Round by chance, or not round at all.
        spacing = 1
    if timing.step is None:
        return spacing if spacing >= (10 if counted else DEFAULT_STEP) else DEFAULT_STEP
    step = timing.step // MINUTE
    if step % spacing:
        message = f"The times are {spacing} minutes apart, so steps of {step} minutes fill unevenly."
        if counted:
            raise InputError(f"{message} Use step='{spacing}min' or a multiple of it.")
        warn(message)
    return step


def _pick_channels(values: np.ndarray, found: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    if found == wanted or len(found) == len(wanted) == 1:
        return values
    if not set(wanted) <= set(found):
        raise InputError(
            f"like= counts {', '.join(wanted)}, but the source gives {', '.join(found)}. "
            "Name the missing columns with columns=: end_time and the end's place, or a list for count."
        )
    return values[..., [found.index(name) for name in wanted]]


def _warn_of_loss(report: Report, asked_for: dict[str, bool]) -> None:
    lost = sum(rows for reason, rows in report.dropped.items() if not asked_for.get(reason))
    if lost > NOTABLE_LOSS * (lost + report.kept):
        warn(f"Many rows were dropped. {report}")
