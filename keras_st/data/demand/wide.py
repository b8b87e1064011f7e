"""A table with a column for each counter or station, turned into a long one."""

import pandas as pd
import pyarrow as pa

from keras_st.data.demand.columns import COVARIATE
from keras_st.data.tables import LoadedTable, plain_name
from keras_st.data.tables.parts import SourceFile
from keras_st.data.tables.values import as_numbers
from keras_st.errors import InputError, some


def wide_columns(numbers: pd.DataFrame) -> list[str]:
    """The columns that may be counters: not the calendar, the weather, or fractions among whole numbers."""
    named = [name for name in numbers if not COVARIATE.fullmatch(plain_name(name))]
    whole = [
        name for name in named if (numbers[name].dropna() % 1 == 0).mean() > 0.5 or numbers[name].isna().all()
    ]
    return whole if 2 * len(whole) >= len(named) else named


def melt(table: LoadedTable, totals: list[str]) -> None:
    """Go on with one row for each cell. Columns that add up the others are left out, and join `totals`."""
    table.load_all_columns()
    long, unused = [], []
    for part, (rows, found) in zip(table.parts, table.typed(["time"]), strict=True):
        free = {name: i for i, name in enumerate(part.header) if name and i not in found["time"]}
        numbers = as_numbers(part.preview()[list(free.values())].set_axis(list(free), axis=1))
        counters = [name for name in wide_columns(numbers) if name not in totals]
        totals += _totals(numbers[counters])
        if not (columns := {name: free[name] for name in counters if name not in totals}):
            raise InputError(f"{part.label} has no column of counts. {part.listing}")
        if twice := [name for name in columns if part.header.count(name) > 1]:
            raise InputError(f"{part.label} has several columns named {some(map(repr, twice))}. Rename them.")
        long.append(_long(part, rows, columns))
        unused += [name for name in free if name not in columns]
    table.go_on_with(long, {})
    table.columns |= {"region": "the header", "count": some(columns, 3)}
    table.notes.append("Each column is a region, and each of its cells is counted as a row.")
    if unused:
        table.notes.append(f"Left out as totals, or as no counts: {some(dict.fromkeys(unused), 20)}.")


def _totals(numbers: pd.DataFrame) -> list[str]:
    """A column called so, or one that is the sum of two or more others."""
    named = [name for name in numbers if plain_name(name) in ("total", "sum", "grandtotal", "gesamt", "all")]
    if named or numbers.shape[1] < 3:
        return named if numbers.shape[1] > 1 else []
    busy = numbers[(numbers > 0).sum(axis=1) > 2]
    halves = busy.eq(busy.sum(axis=1) / 2, axis=0).mean()
    return halves.index[(halves > 0.9) & (len(busy) > 2)].tolist()


def _long(part: SourceFile, rows: str, columns: dict[str, int]) -> SourceFile:
    is_numeric = all(map(part.is_numeric, columns.values()))
    cells = ", ".join(f"c{i}::{'DOUBLE' if is_numeric else 'VARCHAR'}" for i in columns.values())
    names = part.engine.bind(list(columns))
    scan = f"(SELECT time AS c0, unnest({names}) AS c1, unnest([{cells}]) AS c2, ragged AS c3 FROM ({rows}))"
    types = [pa.timestamp("us"), pa.string(), pa.float64() if is_numeric else pa.string()]
    return SourceFile(
        part.engine, part.label, ["time", "region", "count"], scan, dict(enumerate(types)), "c3"
    )
