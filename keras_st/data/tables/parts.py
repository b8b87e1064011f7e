"""One file or DataFrame, as DuckDB sees it."""

import glob
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_st.data.tables.engine import DuckDBSession
from keras_st.data.tables.sources import PARQUET, readable, text_layout

SAMPLE_ROWS = 2048
BLANKS = "(' ', 'NA', 'N/A', 'NaN', 'nan', 'NULL', 'null', '#N/A', '\\N')"


@dataclass
class SourceFile:
    """A scan whose columns are called c0, c1 and so on: the user's names never become SQL.

    Attributes:
        label: Its name in messages.
        header: The user's names for its columns.
        scan: What follows FROM.
        types: The Arrow type of each column, where the source declares them.
        ragged: SQL that is true where a row has more fields than the header.
        frame: The DataFrame, if the source is one.
    """

    engine: DuckDBSession
    label: str
    header: list[str]
    scan: str
    types: dict[int, pa.DataType] = field(default_factory=dict)
    ragged: str = "false"
    frame: pd.DataFrame | None = None

    def cell(self, position: int) -> str:
        """SQL for a column, NULL where a text file spells out a blank."""
        column = f"c{position}"
        return column if self.types else f"(CASE WHEN {column} NOT IN {BLANKS} THEN {column} END)"

    def type(self, position: int) -> pa.DataType:
        declared = self.types.get(position, pa.string())
        return declared.value_type if pa.types.is_dictionary(declared) else declared

    def is_numeric(self, position: int) -> bool:
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        return any(is_kind(self.type(position)) for is_kind in kinds)

    def holds_numbers(self, position: int) -> bool:
        if self.frame is not None:
            return self.frame.dtypes.iloc[position].kind in "iuf"
        sample = self.sample(position)
        return bool(sample) and all(re.fullmatch(r"[\d.,]+", value) for value in sample)

    def sample(self, position: int) -> list[str]:
        """The column's first values as text, without the blank ones."""
        values = self._head[f"c{position}"].drop_null().to_pylist()
        return [text for value in values if (text := value.strip())]

    @cached_property
    def _head(self) -> pa.Table:
        cells = ", ".join(f"{self.cell(i)}::VARCHAR AS c{i}" for i in self.types or range(len(self.header)))
        return self.engine.arrow(f"SELECT {cells} FROM {self.scan} LIMIT {SAMPLE_ROWS}")


def file_part(
    engine: DuckDBSession,
    path: Path,
    label: str,
    known: Callable[[Sequence[str]], int],
    names: Sequence[str] | None,
) -> SourceFile:
    file = engine.bind(glob.escape(str(path.absolute())))
    engine.labels[str(path.absolute())] = label
    if path.suffix.lower() in PARQUET:
        with readable(label):
            schema = pq.read_schema(path)
        aliases = ", ".join(f"c{i}" for i in range(len(schema)))
        scan = f"read_parquet({file}, hive_partitioning=false) AS t({aliases})"
        return SourceFile(engine, label, schema.names, scan, dict(enumerate(schema.types)))
    layout = text_layout(path, label, known, names)
    spare = len(layout.header)
    fields = ", ".join(f"c{i}: 'VARCHAR'" for i in range(spare + 1))
    scan = f"""read_csv({file}, columns={{{fields}}}, sep={engine.bind(layout.separator)}, skip={layout.skip},
        quote='"', escape='"', header=false, auto_detect=false, hive_partitioning=false,
        strict_mode=false, null_padding=true, parallel=getvariable('parallel'), buffer_size=4194304)"""
    return SourceFile(engine, label, layout.header, scan, ragged=f"coalesce(c{spare} != ' ', false)")


def frame_part(
    engine: DuckDBSession, frame: pd.DataFrame, wanted: Callable[[list[str]], Collection[int]]
) -> SourceFile:
    """Only the `wanted` columns go to DuckDB; the others may hold anything."""
    if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
        names = [name or "time" for name in frame.index.names]
        frame = frame.reset_index(names=names, drop=any(name in frame.columns for name in names))
    header = [str(name) for name in frame.columns]
    arrays = {position: _to_arrow(frame.iloc[:, position]) for position in wanted(header)}
    table = pa.table({f"c{i}": array for i, array in arrays.items()} | {"blank": pa.nulls(len(frame))})
    types = {position: array.type for position, array in arrays.items()}
    return SourceFile(engine, "The DataFrame", header, engine.register(table), types, frame=frame)


def _to_arrow(column: pd.Series) -> pa.Array:
    column = column.infer_objects()
    as_text = column.dtype == object or isinstance(column.dtype, pd.PeriodDtype)
    return pa.array(column.astype("str") if as_text else column)
