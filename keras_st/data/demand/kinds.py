"""Whether a table holds single trips, counts, or a column of counts for each region."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import pandas as pd

from keras_st.data.demand.columns import LIKELY_COUNT, NO_COUNT, SERIES
from keras_st.data.demand.wide import melt, wide_columns
from keras_st.data.tables import LoadedTable, Role, plain_name
from keras_st.data.tables.parts import SAMPLE_ROWS
from keras_st.data.tables.values import as_numbers
from keras_st.errors import InputError, some

Kind = Literal["trips", "counts", "wide"]

FINEST_GRID = 5 * 60  # Seconds. Trips are often stamped to the minute.
DENSE = 0.3


def settle_kind(
    table: LoadedTable, channels: Collection[str], before: Kind | None, totals: list[str]
) -> Kind:
    """Decide by names and by the first rows, and assign the columns that this finds.

    `before` is the kind that `like=` was read from. `totals` are a wide table's columns that add up others;
    those found here are appended.
    """
    placed = table.any_has("region") or table.any_has("lat") or table.any_has("row")
    if before == "wide" and not (placed or channels or table.any_has("count")):
        melt(table, totals)
        return "wide"
    if channels or (table.any_has("count") and ("count" in table.named or not is_itemised(table))):
        return _counts(table, placed)
    if "count" in table.named or is_itemised(table) or _has_ends(table) or before == "trips":
        return "trips"
    text = table.parts[0].preview().drop(columns=list(table.taken()), errors="ignore")
    if as_numbers(text).isna().all(axis=None) or not (rows := FirstRows(table)).are_regular:
        return "trips"
    if not placed and rows.are_wide:
        melt(table, totals)
        return "wide"
    if (count := rows.count_column(placed)) is None:
        return "trips"
    table.assign({"count": count})
    table.notes.append(f"Read as a table of counts, in column {count!r}.")
    return _counts(table, placed)


def is_itemised(table: LoadedTable) -> bool:
    """In a table of single trips, a column called "count" means riders."""
    return table.any_has("trip_id") or table.has("end_time", "end_lat") or table.has("end_time", "end_region")


def _has_ends(table: LoadedTable) -> bool:
    """Whether rows lead somewhere. Flows between zones do too, but call their counts so."""
    named = LIKELY_COUNT.candidates(table.parts[0].header)
    return table.any_has("end_lat") or (table.any_has("end_region") and not named)


def _counts(table: LoadedTable, placed: bool) -> Kind:
    """Find what tells one series from another, if no name shows it. A lone series needs nothing."""
    if table.any_has("region") or table.any_has("row") or "region" in table.named:
        return "counts"
    rows = FirstRows(table)
    lone = rows.are_unique()
    if region := rows.named(SERIES) or (None if lone or placed else rows.series_column()):
        table.assign({"region": region})
    elif not placed and (lone or not rows.labels):
        table.assign({"region": None})
    return "counts"


class FirstRows:
    """The first part's first rows.

    Attributes:
        time: Their times.
        spare: The text of the columns that play no role, by name.
        numbers: Those of them that hold numbers.
        labels: The names of those that tell rows apart.
    """

    def __init__(self, table: LoadedTable) -> None:
        self.table, part = table, table.parts[0]
        text, taken = part.preview(), table.taken()
        rows = table.select(["time"])[0]
        self.time = table.engine.frame(f"SELECT time FROM ({rows}) LIMIT {SAMPLE_ROWS}")["time"]
        text, self.time = text[self.time.notna()], self.time.dropna()
        places = [i for i in taken if part.header[i] in map(table.column, ("region", "lat", "lon"))]
        self.place = text[places].astype("str").fillna("").sum(axis=1)
        free = {name: i for i, name in enumerate(part.header) if name and i not in taken}
        self.spare = text[list(free.values())].set_axis(list(free), axis=1)
        self.numbers = as_numbers(self.spare)
        distinct = self.spare.nunique()
        self.labels = distinct.index[distinct.between(2, len(text) / 2)].tolist()

    @property
    def are_regular(self) -> bool:
        """Whether the times keep to a grid, and not by chance."""
        seconds = self.time.to_numpy().astype("datetime64[s]").astype(np.int64)
        grid = np.gcd.reduce(np.diff(seconds)) or np.gcd.reduce(seconds)
        steady = self.time.nunique() >= 4 or self.time.size >= 4 * self.time.nunique() + 4
        once_a_minute = (
            grid == 60 and np.ptp(seconds) < 66 * self.time.nunique() and self.are_unique(self.place)
        )
        return bool(steady and grid % 60 == 0 and (grid >= FINEST_GRID or once_a_minute))

    @property
    def are_wide(self) -> bool:
        """Whether each time has one row, with several columns of counts and none that is called the count."""
        likely = plain_name(self.named(LIKELY_COUNT) or "total")
        several = len(wide_columns(self.numbers)) > 1 and likely == "total"
        return several and self.are_unique() and not self.named(SERIES)

    def named(self, role: Role) -> str | None:
        """The first spare column whose name fits the role."""
        names = [name for name in self.spare if not (name.lower() == "y" and {"x", "X"} & set(self.spare))]
        return next((names[position] for position in role.candidates(names)), None)

    def series_column(self) -> str | None:
        """The column under which each time comes once."""
        fits = [name for name in self.labels if self.are_unique(self.spare[name])]
        text = [name for name in fits if name not in self.numbers]
        return next(iter(text or [name for name in fits if NO_COUNT.fullmatch(plain_name(name))]), None)

    def count_column(self, placed: bool) -> str | None:
        """The column of counts in a table whose times are regular. None if its rows are trips."""
        series = None if placed or self.are_unique() else self.named(SERIES) or self.series_column()
        place = self.spare[series] if series else self.place
        numbers = self.numbers.drop(columns=[series], errors="ignore").dropna(axis=1, how="all")
        possible = [name for name, column in numbers.items() if _may_count(str(name), column)]
        once = self.are_unique(place)
        labels = [self.spare[name] for name in self.labels if name not in possible]
        if not (once or self.are_unique(place, *labels)):
            return None
        if (likely := self.named(LIKELY_COUNT)) in numbers:
            return likely
        dense = once and len(place) >= DENSE * place.nunique() * self.time.nunique()
        whole = [name for name in possible if (numbers[name].dropna() % 1 == 0).all()]
        varied = [name for name in whole if numbers[name].max() > 1]
        if dense and len(varied) == 1:
            return varied[0]
        if not (suspects := varied or (possible if dense else [])):
            return None
        likeliest = max(suspects, key=lambda name: numbers[name].nunique())
        raise InputError(
            f"{self.table.label} has regular times beside {some(map(repr, suspects))}, like a table of "
            f"counts. If it is one, name the counts: columns={{'count': {likeliest!r}}}. "
            "If each row is a trip: columns={'count': None}."
        )

    def are_unique(self, *columns: pd.Series) -> bool:
        """Whether these tell the rows of one time apart, but for a few, as in autumn's repeated hour."""
        return pd.concat([self.time, *columns], axis=1, ignore_index=True).duplicated().mean() <= 0.045


def _may_count(name: str, column: pd.Series) -> bool:
    numbers_the_rows = len(column) > 2 and column.iloc[0] <= 1 and (column.diff().iloc[1:] == 1).all()
    return not (NO_COUNT.fullmatch(plain_name(name)) or numbers_the_rows or (column < 0).mean() > 0.2)
