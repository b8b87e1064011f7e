"""Whether a table holds single trips, counts, or a column of counts for each region."""

from collections.abc import Collection
from typing import Literal

from keras_st.data.demand.columns import LIKELY_COUNT, POSSIBLE_COUNT, SERIES
from keras_st.data.demand.first_rows import FirstRows, combined
from keras_st.data.demand.wide import melt, wide_columns
from keras_st.data.tables import LoadedTable, plain_name
from keras_st.data.tables.values import as_numbers
from keras_st.errors import InputError, some

Kind = Literal["trips", "counts", "wide"]


def settle_kind(
    table: LoadedTable, channels: Collection[str], before: Kind | None, totals: list[str]
) -> Kind:
    """Decide by names and by the first rows, and assign the columns that this finds.

    Args:
        channels: The roles of several columns of counts, if the user listed them.
        before: The kind that `like=` was read from.
        totals: A wide table's columns that add up others. Those found here are appended.
    """
    # In a table of single trips, a column called "count" means riders.
    itemised = table.any_has("trip_id") or (table.has("end_time") and _has_ends(table))
    if channels or (table.any_has("count") and ("count" in table.named or not itemised)):
        return _counts(table)
    if "count" in table.named or itemised or before == "trips":
        return "trips"
    spare = table.parts[0].preview().drop(columns=list(table.taken()))
    rows = None if as_numbers(spare).isna().all(axis=None) else FirstRows(table)
    if not _is_placed(table) and (before == "wide" or (rows and _are_wide(rows))):
        melt(table, totals)
        return "wide"
    if rows is None or (count := _count_column(table, rows)) is None:
        return "trips"
    table.assign({"count": count})
    table.notes.append(f"Read as a table of counts, in column {count!r}.")
    return _counts(table)


def _is_placed(table: LoadedTable) -> bool:
    return any(map(table.any_has, ("region", "lat", "row")))


def _has_ends(table: LoadedTable) -> bool:
    return table.has("end_lat") or table.has("end_region")


def _are_wide(rows: FirstRows) -> bool:
    """Whether each time has one row, with several columns of counts and none that is called the count."""
    called = rows.named(LIKELY_COUNT) or rows.named(POSSIBLE_COUNT) or "total"
    several = len(wide_columns(rows.numbers)) > 1 and plain_name(called) == "total"
    return several and rows.are_regular and rows.are_unique() and not rows.named(SERIES)


def _counts(table: LoadedTable) -> Kind:
    """Find what tells one series from another, if no name shows it. A lone series needs nothing."""
    if table.any_has("region") or table.any_has("row") or "region" in table.named:
        return "counts"
    rows = FirstRows(table)
    if region := _series(table, rows):
        table.assign({"region": region})
    elif not _is_placed(table) and (rows.are_unique() or not (rows.spare.nunique() > 1).any()):
        table.assign({"region": None})
    return "counts"


def _series(table: LoadedTable, rows: FirstRows) -> str | None:
    return rows.named(SERIES) or (None if _is_placed(table) or rows.are_unique() else rows.series())


def _count_column(table: LoadedTable, rows: FirstRows) -> str | None:
    """The column of counts, or None if the rows are trips.

    Trips with rounded times now and then share their time and place. Counts never do, unless a further
    column, such as the kind of ticket, tells them apart.
    """
    likely = rows.named(LIKELY_COUNT)
    if not (rows.are_regular or (likely and rows.are_round)):
        return None
    series = _series(table, rows)
    place = combined(rows.place, *([rows.spare[series]] if series else []))
    counts = [name for name in rows.counts if name != series]
    labels = [name for name, distinct in rows.spare.nunique().items() if 1 < distinct <= len(place) / 2]
    in_full = combined(place, *(rows.spare[name] for name in labels if name not in {*counts, likely}))
    if likely in rows.numbers and rows.are_unique(in_full):
        return likely
    is_grid = rows.fill(place) or rows.never_meet(place)
    keys = [in_full, *(combined(place, rows.spare[name]) for name in labels)]
    is_split = is_grid or any(map(rows.never_meet, keys))
    if is_split and (possible := rows.named(POSSIBLE_COUNT)) in counts:
        return possible
    whole = [name for name in counts if (rows.numbers[name].dropna() % 1 == 0).all()]
    varied = [name for name in whole if rows.numbers[name].max() > 1]
    if is_grid and len(varied) == 1:
        return varied[0]
    is_sparse = not (_has_ends(table) or rows.meetings(place)[0]) and 2 * place.nunique() <= len(place)
    suspects = (varied or counts) if is_grid else varied if is_split or is_sparse else []
    if likely and likely in rows.numbers:
        suspects = [likely]
    if not suspects:
        return None
    likeliest = max(suspects, key=lambda name: rows.numbers[name].nunique())
    raise InputError(
        f"{table.label} has regular times beside {some(map(repr, suspects))}, like a table of counts. "
        f"If it is one, name the counts: columns={{'count': {likeliest!r}}}. "
        "If each row is a trip: columns={'count': None}."
    )
