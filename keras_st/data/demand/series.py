"""An open table, counted into a `Demand` with its report."""

from dataclasses import replace

import numpy as np

from keras_st.data.clock import DAY_MINUTES, MINUTE
from keras_st.data.demand.counting import Trips
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.findings import check_not_counts, nothing_kept, strangers
from keras_st.data.demand.layout import Layout
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.period import Timeline, Timing, dense_run, find_period
from keras_st.data.demand.plan import ReadPlan
from keras_st.data.report import Report
from keras_st.data.tables import LoadedTable
from keras_st.errors import InputError, warn

DEFAULT_STEP = 30
NOTABLE_LOSS = 0.25


def count_table(
    table: LoadedTable, plan: ReadPlan, timing: Timing, channels: dict[str, str], daily_cap: int
) -> Demand:
    """`channels` maps the roles that hold counts to channel names, if the user listed several."""
    table.require("time")
    like = plan.like
    itemised = (
        table.any_has("trip_id") or table.has("end_time", "end_lat") or table.has("end_time", "end_region")
    )
    counts = channels or _count_roles(table, itemised)
    key = plan.key(table, bool(counts))
    roles = plan.roles(table, key, dropoffs=not counts and (not like or "dropoffs" in like.channels))
    roles += [*counts] or [role for role in ("trip_id", "user") if table.any_has(role)]
    trips = Trips(table, roles, list(counts))
    if like and like.timezone is None and table.timezone == "UTC":
        raise InputError("The times are in UTC, but like= is on a local clock. Name its zone with timezone=.")

    timeline, edges = trips.timeline(), timing.edges(table.timezone)
    run = dense_run(timeline, *edges)
    step = _step(run, timing, bool(counts))
    period = find_period(timeline, run, step, edges, timing.missing, table.timezone)
    found = plan.map(table, trips, period, key)
    names = tuple(counts.values()) or ("pickups", "dropoffs")[: len(trips.ends)]
    check_size(len(period.observed), len(found.regions), len(names))
    values = trips.count(period, found.locator, len(found.regions), daily_cap)
    if trips.dropped.total() == trips.read:
        raise nothing_kept(table, trips, period, found)
    if not (counts or itemised or "count" in table.named):
        check_not_counts(table, run, values)

    notes = [*table.notes, *period.notes]
    if itemised and not counts and table.has("count"):
        notes.append("Each row is one trip. To add up a column instead, name it with columns={'count': ...}.")
    if lost := +trips.dropped_ends:
        notes.append(f"Drop-offs left out: {'; '.join(f'{n:,} {why}' for why, n in lost.items())}.")
    if counts and key != "position" and trips.has_repeated_keys():
        notes.append("Several rows give a count for the same region and time. They were added up.")
        warn(notes[-1])
    if key == "id" and trips.dropped[found.locator.outside]:
        notes.append(f"Ids that are not among the regions: {strangers(trips, period, found)}.")
        if like:
            warn(notes[-1])
    report = Report(trips.read, dict(+trips.dropped), table.columns, tuple(notes))
    _warn_of_loss(
        report, {"outside the period": edges != (None, None), "outside the bounds": bool(plan.bounds or like)}
    )

    layout = Layout(found.regions, step * MINUTE, names, found.grid, found.bounds, table.timezone)
    if like:
        layout = replace(like, timezone=table.timezone)
    elif trips.dropped_ends.total() == timeline.rows.sum():
        layout = replace(layout, channels=names[:1])
    values = _pick_channels(values, names, layout.channels)
    return Demand(values, period.observed, period.start, layout, report=report)


def _count_roles(table: LoadedTable, itemised: bool) -> dict[str, str]:
    """The roles that hold counts, with their channels. In a table of single trips, "count" means riders."""
    if not table.any_has("count") or (itemised and "count" not in table.named):
        return {}
    table.require("count")
    return {"count": "pickups"} | ({"end_count": "dropoffs"} if table.has("end_count") else {})


def _step(run: Timeline, timing: Timing, counted: bool) -> int:
    """The step in minutes. One finer than the times themselves would read as zeros between them."""
    spacing = run.spacing
    evidence = run.rows.sum() if spacing == DAY_MINUTES else len(run.minutes)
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
