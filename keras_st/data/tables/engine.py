"""A private DuckDB session that needs no network and spills to a scratch folder."""

import glob
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb.func import ARROW
from duckdb.sqltypes import BIGINT

from keras_st.data.tables.sources import not_text
from keras_st.errors import InputError

MAX_THREADS = 8
BATCH_ROWS = 250_000


class DuckDBSession:
    """Runs SQL. Whatever came from the user enters it through `bind` or `register`."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="keras_st_")
        self.scratch = Path(self._folder.name)
        self.labels: dict[str, str] = {}
        # Slow searches for a cause, run only once a query has failed.
        self.checks: list[Callable[[], None]] = []
        self._numbers = count()
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            # Sharing subexpressions would run each rare spelling's parser on every row,
            # and a join for each column's list of blanks takes long to plan.
            "disabled_optimizers": "common_subexpressions,in_clause",
            "temp_directory": str(self.scratch / "spill"),
        }
        self._database = duckdb.connect(config=settings)
        # A cursor draws no progress bar. Switching the connection's off fails in a plain Jupyter kernel.
        self._session = self._database.cursor()
        self._session.execute("SET VARIABLE parallel = true")

    def bind(self, value: object) -> str:
        """SQL that stands for `value`."""
        name = f"v{next(self._numbers)}"
        self._session.execute(f"SET VARIABLE {name} = ?", [value])
        return f"getvariable('{name}')"

    def file(self, path: Path, label: str) -> str:
        """SQL that stands for the file at `path`, which errors call `label`."""
        if "?" in str(path.absolute()):  # DuckDB takes what follows for a URL's query.
            link = self.scratch_file(path.suffix.replace("?", ""))
            link.symlink_to(path.absolute())
            path = link
        self.labels[str(path.absolute())] = label
        return self.bind(glob.escape(str(path.absolute())))

    def scratch_file(self, suffix: str = ".csv") -> Path:
        return self.scratch / f"file{next(self._numbers)}{suffix}"

    def register(self, table: pa.Table | pd.DataFrame) -> str:
        """SQL that stands for `table`."""
        name = f"t{next(self._numbers)}"
        self._session.register(name, pa.table(table))
        return name

    def function(self, call: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> str:
        """The SQL name of `call`, which maps two arrays of integers to one."""
        name = f"f{next(self._numbers)}"
        self._session.create_function(
            name,
            lambda a, b: pa.array(call(np.asarray(a), np.asarray(b)), pa.int64()),
            [BIGINT] * 2,
            BIGINT,
            type=ARROW,
        )
        return name

    def bound_memory(self, megabytes_a_thread: int) -> None:
        """Keep what does not fit a small budget in the scratch folder."""
        threads = min(self.row("SELECT current_setting('threads')")[0], MAX_THREADS)
        self.run(f"SET threads = {threads}; SET memory_limit = '{megabytes_a_thread * max(threads, 2)}MB'")
        self.run("SET preserve_insertion_order = false")

    def run(self, sql: str) -> None:
        self._attempt(lambda: self._session.execute(sql))

    def arrow(self, sql: str) -> pa.Table:
        return self._attempt(lambda: self._session.sql(sql).to_arrow_table())

    def batches(self, sql: str) -> pa.RecordBatchReader:
        return self._session.sql(sql).to_arrow_reader(BATCH_ROWS)

    def _attempt(self, query: Callable[[], Any]) -> Any:
        try:
            return query()
        except (duckdb.Error, OSError) as error:
            while self.checks:
                self.checks.pop()()
            if "quoted new lines" in str(error):  # Cells with line breaks can only be scanned in order.
                self._session.execute("SET VARIABLE parallel = false")
                return self._attempt(query)
            label = next((name for path, name in self.labels.items() if path in str(error)), "The file")
            if "Invalid unicode" in str(error):
                raise not_text(label, None) from error
            cause = re.split(r"\n\s*(?:Possible|file =)", str(error))[0].replace("\n", " ")
            raise InputError(f"{label} cannot be read: {cause[:300]}") from error

    def frame(self, sql: str) -> pd.DataFrame:
        return self.arrow(sql).to_pandas()

    def row(self, sql: str) -> tuple[Any, ...]:
        return tuple(column[0].as_py() for column in self.arrow(sql).columns)

    def close(self) -> None:
        self._database.close()
        self._folder.cleanup()
