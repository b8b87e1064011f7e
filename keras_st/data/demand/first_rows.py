"""What a table's first rows show: whether they keep to a grid, and which column counts or names a series."""

from functools import cached_property

import numpy as np
import pandas as pd

from keras_st.data.demand.columns import NO_COUNT
from keras_st.data.tables import LoadedTable, Role, plain_name
from keras_st.data.tables.parts import SAMPLE_ROWS
from keras_st.data.tables.values import as_numbers

FINEST_GRID = 5 * 60  # Seconds. Trips are often stamped to the minute.
DENSE = 0.3  # The share of times and places that have a row.
PLACE_ROLES = ("region", "lat", "lon", "end_region", "end_lat", "end_lon")


class FirstRows:
    """The first part's first rows.

    Attributes:
        time: Their times.
        place: A number for each row's place, or for its pair of places.
        spare: The text of the columns that play no role, by name.
        numbers: Those of them that hold numbers.
    """

    def __init__(self, table: LoadedTable) -> None:
        part, taken = table.parts[0], table.taken()
        times = table.engine.frame(f"{table.select(['time'])[0]} LIMIT {SAMPLE_ROWS}")["time"]
        text, self.time = part.preview()[times.notna()], times.dropna()
        if len(times) == SAMPLE_ROWS and self.are_unique() and self.grid >= FINEST_GRID:
            text, self.time = _at_times(table, self.time[:24]) or (text, self.time)
        names = set(map(table.column, PLACE_ROLES))
        self.place = combined(pd.Series(0, text.index), *(text[i] for i in taken if part.header[i] in names))
        free = {name: i for i, name in enumerate(part.header) if name and i not in taken}
        self.spare = text[list(free.values())].set_axis(list(free), axis=1)
        self.numbers = as_numbers(self.spare)

    @property
    def grid(self) -> int:
        """The most seconds that divide every distance between two times."""
        seconds = self.time.to_numpy().astype("datetime64[s]").astype(np.int64)
        return np.gcd.reduce(np.diff(seconds)) or np.gcd.reduce(seconds)

    @property
    def are_round(self) -> bool:
        return bool(self.grid % 60 == 0 and self.grid >= FINEST_GRID)

    @property
    def are_regular(self) -> bool:
        """Whether the times keep to a grid, and not by chance."""
        times, span = self.time.nunique(), (self.time.max() - self.time.min()).total_seconds()
        every_minute = self.grid == 60 and span < 66 * times and self.are_unique(self.place)
        return (times >= 4 or self.time.size >= 4 * times + 4) and (self.are_round or every_minute)

    @cached_property
    def counts(self) -> list[str]:
        """The columns that may hold counts, by their names and values."""
        return [
            name
            for name, column in self.numbers.dropna(axis=1, how="all").items()
            if not (
                NO_COUNT.fullmatch(plain_name(name)) or _numbers_rows(column) or (column < 0).mean() > 0.2
            )
        ]

    def named(self, role: Role) -> str | None:
        """The first spare column whose name fits the role. Beside an x, y is a coordinate."""
        names = [name for name in self.spare if not (name.lower() == "y" and {"x", "X"} & set(self.spare))]
        return next((names[position] for position in role.candidates(names)), None)

    def series(self) -> str | None:
        """The column of names or ids under which each time comes once, and most times come."""
        names = self.spare.nunique().sort_values().loc[lambda distinct: distinct > 1].index
        text = [name for name in names if name not in self.numbers]
        ids = [name for name in names if NO_COUNT.fullmatch(plain_name(name))]
        return next((name for name in text + ids if self.fill(self.spare[name])), None)

    def are_unique(self, *columns: pd.Series) -> bool:
        """Whether these tell the rows of one time apart, but for a few, as in autumn's repeated hour."""
        return combined(self.time, *columns).duplicated().mean() <= 0.045

    def fill(self, key: pd.Series) -> bool:
        """Whether each `key` comes once at most of the times."""
        return self.are_unique(key) and self.time.size >= DENSE * key.nunique() * self.time.nunique()

    def meetings(self, key: pd.Series) -> tuple[float, float]:
        """The pairs of rows that share their time and `key`, and how many would if they were trips."""

        def pairs(values: pd.Series) -> float:
            sizes = values.value_counts(dropna=False)
            return (sizes * (sizes - 1) / 2).sum()

        everyone = max(self.time.size * (self.time.size - 1) / 2, 1)
        return pairs(combined(self.time, key)), pairs(self.time) * pairs(key) / everyone

    def never_meet(self, key: pd.Series) -> bool:
        met, by_chance = self.meetings(key)
        return by_chance >= 5 and met <= by_chance / 10


def combined(*columns: pd.Series) -> pd.Series:
    """A number for each combination of values."""
    return columns[0].groupby(list(columns), dropna=False).ngroup()


def _numbers_rows(column: pd.Series) -> bool:
    return len(column) > 2 and column.iloc[0] <= 1 and (column.diff().iloc[1:] == 1).all()


def _at_times(table: LoadedTable, times: pd.Series) -> tuple[pd.DataFrame, pd.Series] | None:
    """The text and times of all rows at these `times`, if there are more: one series may fill the first."""
    table.load_all_columns()
    (rows, _), part = table.typed(["time"])[0], table.parts[0]
    cells = ", ".join(f"{part.cell(i)}::VARCHAR" for i in range(len(part.header)))
    wanted = table.engine.register(times.to_frame())
    found = table.engine.frame(
        f"SELECT time, {cells} FROM ({rows}) WHERE time IN (FROM {wanted}) LIMIT {SAMPLE_ROWS}"
    )
    text = found.iloc[:, 1:].set_axis(range(len(part.header)), axis=1)
    return (text, found["time"]) if len(found) >= 1.5 * len(times) else None
