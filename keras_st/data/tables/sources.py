"""The files that a source names."""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from keras_st.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

COMPRESSED = (".gz", ".bz2", ".xz")
PARQUET = (".parquet", ".parq", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A folder's text and JSON files are its tables only if it has none of the kinds before them.
IN_FOLDERS = (
    (".csv", ".tsv", ".zip", *PARQUET, *EXCEL, *COMPRESSED),
    (".jsonl", ".ndjson"),
    (".txt",),
    (".json", ".geojson"),
)
NO_TABLE = re.compile(r"\.|~\$|__MACOSX|(read.?me|licen[cs]e)(\.\w+)?$", re.IGNORECASE)
LONGEST_ROW = 2_000_000


def find_files(source: Source) -> list[Path]:
    """The files that a path, glob, folder or list of them names, each once."""
    items = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(items, Sequence) or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"Give a path, a glob, a list of paths or a DataFrame, not {type(source).__name__}.")
    if not items:
        raise InputError("The list of files is empty. Check the pattern that made it.")
    files: list[Path] = []
    for item in items:
        path = Path(item).expanduser()
        matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        found = [file for match in matches for file in (tables_in(match) if match.is_dir() else [match])]
        if not found:
            raise InputError(f"No file to read at {str(item)!r}. Check the path; it must be on this machine.")
        files += found
    return list({file.resolve(): file for file in files}.values())


def tables_in(folder: Path) -> list[Path]:
    """Hidden folders, such as `.ipynb_checkpoints`, hold copies."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(map(NO_TABLE.match, file.relative_to(folder).parts))
    ]
    kinds = ([file for file in files if file.suffix.lower() in suffixes] for suffixes in IN_FOLDERS)
    return next(filter(None, kinds), [])


def copies(files: Sequence[Path]) -> set[Path]:
    """The files that repeat an earlier one byte for byte."""
    by_size: dict[int, list[Path]] = {}
    for file in files:
        by_size.setdefault(file.stat().st_size, []).append(file)
    alike = [file for group in by_size.values() if len(group) > 1 for file in group]
    return set(alike) - set({_digest(file): file for file in reversed(alike)}.values())


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def readable(label: str, encoding: str | None = None) -> Iterator[None]:
    """Turn a library's complaint about a file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise not_text(label, encoding) from error
    except Exception as error:
        raise InputError(f"{label} cannot be read: {error}. Is it whole, and what its name says?") from error


def not_text(label: str, encoding: str | None) -> InputError:
    return InputError(
        f"{label} is not {encoding or 'UTF-8'} text. Name its encoding, such as encoding='cp1252' (Windows), "
        "'utf-16', 'cp949' (Korean) or 'gb18030' (Chinese). A Parquet or Excel file needs its usual suffix."
    )
