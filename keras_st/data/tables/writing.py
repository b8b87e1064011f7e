"""A DataFrame as a CSV or Parquet file."""

import os
import sys
from pathlib import Path
from typing import TextIO

import pandas as pd

from keras_st.data.tables.sources import COMPRESSED, EXCEL, PARQUET
from keras_st.errors import InputError
from keras_st.files import atomic_write

FORMULA = r"^([=+\-@\t\r])"


def write_table(frame: pd.DataFrame, target: str | os.PathLike[str] | TextIO | None = None) -> None:
    """Write Parquet or CSV by the path's suffix, or CSV to a stream; None and "-" are standard output.

    In a CSV, text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    if not isinstance(target, str | os.PathLike) or target == "-":
        _inert(frame).to_csv(
            sys.stdout if target in (None, "-") else target, index=False, lineterminator="\n"
        )
        return
    suffix = Path(target).suffix.lower()
    if suffix in (*EXCEL, *COMPRESSED, ".zip", ".json"):
        raise InputError(f"Cannot write {str(target)!r}. End its name in .csv or .parquet.")
    with atomic_write(Path(target)) as temporary:
        if suffix in PARQUET:
            frame.to_parquet(temporary, index=False)
        else:
            _inert(frame).to_csv(temporary, index=False, sep="\t" if suffix == ".tsv" else ",")


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    text = frame.select_dtypes(["object", "string", "category"]).astype("str")
    safe = frame.copy(deep=False)
    for name, column in text.items():
        safe[name] = column.mask(
            ~column.str.fullmatch(r"-[\d.]+"), column.str.replace(FORMULA, r"'\1", regex=True)
        )
    return safe.rename(columns=lambda name: f"'{name}" if str(name).startswith(tuple("=+-@")) else name)
