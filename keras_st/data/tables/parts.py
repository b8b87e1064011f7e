"""One file or DataFrame, as DuckDB sees it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from keras_st.data.tables.documents import is_json, shorter_names, write_records
from keras_st.data.tables.engine import DuckDBSession
from keras_st.data.tables.headers import DATE, HEAD_LINES, Known, TextLayout, text_layout
from keras_st.data.tables.points import PATH, POINT, holds
from keras_st.data.tables.quotes import check_quotes, ends_oddly
from keras_st.data.tables.sources import LONGEST_ROW, PARQUET, readable
from keras_st.errors import some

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
        layout: What a text file shows beside its header.
    """

    engine: DuckDBSession
    label: str
    header: list[str]
    scan: str
    types: dict[int, pa.DataType] = field(default_factory=dict)
    ragged: str = "false"
    frame: pd.DataFrame | None = None
    layout: TextLayout = field(default_factory=lambda: TextLayout([]))

    @property
    def listing(self) -> str:
        """A sentence that shows the user which columns there are."""
        if row := self.layout.first_row:
            cells = some((f"{position}: {cell!r}" for position, cell in enumerate(row)), 40)
            return f"It has no header line, so its columns go by number. Its first row is {cells}."
        return f"Its columns are: {some(self.header, 40)}."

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

    def preview(self) -> pd.DataFrame:
        """The first rows as text, with every column under its position."""
        rows = self._head.to_pandas() if self.frame is None else self.frame.iloc[:SAMPLE_ROWS].astype("str")
        return rows.set_axis(range(rows.shape[1]), axis=1).reset_index(drop=True)

    def head(self, position: int) -> pd.Series:
        """The column's first cells as text."""
        return self._head[f"c{position}"].to_pandas()

    def sample(self, position: int, rows: int = SAMPLE_ROWS) -> list[str]:
        """The column's first values as text, without the blank ones."""
        if f"c{position}" not in self._head.column_names:
            return []
        values = pc.utf8_trim_whitespace(self._head[f"c{position}"].drop_null()[:rows])
        return list(filter(None, values.to_numpy()))

    def holds(self, shape: re.Pattern[str], position: int) -> bool:
        """Whether most of the column's first values have this `shape`."""
        return holds(shape, self.sample(position, 50))

    @cached_property
    def _head(self) -> pa.Table:
        cells = ", ".join(f"{self.cell(i)}::VARCHAR AS c{i}" for i in self.types or range(len(self.header)))
        return self.engine.arrow(f"SELECT {cells or 'NULL'} FROM {self.scan} LIMIT {SAMPLE_ROWS}")


def file_part(
    engine: DuckDBSession,
    path: Path,
    label: str,
    known: Known,
    names: Sequence[str] | None,
) -> SourceFile:
    if path.suffix.lower() in PARQUET:
        with readable(label):
            schema = pq.read_schema(path)
        aliases = ", ".join(f"c{i}" for i in range(len(schema)))
        scan = f"read_parquet({engine.file(path, label)}, hive_partitioning=false) AS t({aliases})"
        return SourceFile(engine, label, schema.names, scan, dict(enumerate(schema.types)))
    with readable(label), path.open(encoding="utf-8-sig") as stream:
        lines = [stream.readline(LONGEST_ROW) for _ in range(HEAD_LINES)]
        if is_json("".join(lines)):
            stream.seek(0)
            path = engine.scratch_file()
            header, facts = write_records(stream, path, label)
            layout = TextLayout(header, titles=facts, aliases=shorter_names(header))
        else:
            layout = text_layout([line.rstrip("\n") for line in lines], label, known, names)
            engine.checks.append(partial(check_quotes, path, layout, label))
            if ends_oddly(path):
                engine.checks.pop()()
    file = engine.file(path, label)
    spare = len(layout.header)
    fields = ", ".join(f"c{i}: 'VARCHAR'" for i in range(spare + 1))
    scan = f"""read_csv({file}, columns={{{fields}}}, sep={engine.bind(layout.separator)}, skip={layout.skip},
        quote='"', escape='"', header=false, auto_detect=false, hive_partitioning=false,
        strict_mode=false, null_padding=true, parallel=getvariable('parallel'), buffer_size=4194304)"""
    ragged = f"coalesce(c{spare} != ' ', false)"
    return SourceFile(engine, label, layout.header, scan, ragged=ragged, layout=layout)


def frame_part(
    engine: DuckDBSession, frame: pd.DataFrame, wanted: Callable[[list[str]], Collection[int]]
) -> SourceFile:
    """Only the `wanted` columns go to DuckDB; the others may hold anything."""
    if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
        names = [name or "time" for name in frame.index.names]
        frame = frame.reset_index(names=names, drop=any(name in frame.columns for name in names))
    header = [str(name) for name in frame.columns]
    chosen = {*wanted(header), *(i for i in range(len(header)) if _shows_its_role(frame.iloc[:, i]))}
    arrays = {position: _to_arrow(frame.iloc[:, position]) for position in chosen}
    table = pa.table({f"c{i}": array for i, array in arrays.items()} | {"blank": pa.nulls(len(frame))})
    types = {position: array.type for position, array in arrays.items()}
    return SourceFile(engine, "The DataFrame", header, engine.register(table), types, frame=frame)


def _shows_its_role(column: pd.Series) -> bool:
    """Whether a column holds times or positions, which may play a role under any name."""
    first = [str(cell) for cell in column.iloc[:20]] if column.dtype.kind in "OM" else []
    return any(holds(shape, first) for shape in (DATE, POINT, PATH))


def _to_arrow(column: pd.Series) -> pa.Array:
    column = column.astype(object) if column.dtype.name == "geometry" else column.infer_objects()
    values = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    as_text = column.dtype == object or isinstance(values, pd.PeriodDtype | pd.IntervalDtype)
    return pa.array(column.astype("str") if as_text else column)
