"""From what the user gave to files that DuckDB can scan."""

import bz2
import codecs
import csv
import glob
import gzip
import io
import lzma
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from keras_st.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PARQUET = (".parquet", ".parq", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A folder's text and JSON files are its tables only if it has none of the kinds before them.
IN_FOLDERS = (
    (".csv", ".tsv", ".zip", *PARQUET, *EXCEL, *OPENERS),
    (".jsonl", ".ndjson"),
    (".txt",),
    (".json", ".geojson"),
)
NO_TABLE = re.compile(r"\.|~\$|__MACOSX|(read.?me|licen[cs]e)\b", re.IGNORECASE)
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
        found = [file for match in matches for file in (_tables_in(match) if match.is_dir() else [match])]
        if not found:
            raise InputError(f"No file to read at {str(item)!r}. Check the path; it must be on this machine.")
        files += found
    return list({file.resolve(): file for file in files}.values())


def _tables_in(folder: Path) -> list[Path]:
    """Hidden folders, such as `.ipynb_checkpoints`, hold copies."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(map(NO_TABLE.match, file.relative_to(folder).parts))
    ]
    kinds = ([file for file in files if file.suffix.lower() in suffixes] for suffixes in IN_FOLDERS)
    return next(filter(None, kinds), [])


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


def unpack(path: Path, label: str, encoding: str | None, scratch: Path) -> Iterator[tuple[Path, str]]:
    """The Parquet or UTF-8 text files in `path`, each with its name for messages."""
    suffix = path.suffix.lower()
    with readable(label, encoding):
        utf8 = codecs.lookup(encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        if suffix in PARQUET or (utf8 and suffix not in (".zip", ".bz2", ".xz", *EXCEL)):
            yield path, label
            return
        folder = Path(tempfile.mkdtemp(dir=scratch))
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
            members = _tables_in(folder)
            if not members:
                raise InputError(f"{label} holds no CSV, JSON, Parquet or Excel file.")
            for member in members:
                yield from unpack(member, f"{member.name} in {label}", encoding, scratch)
        elif suffix in EXCEL:
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
            filled = {name: sheet for name, sheet in sheets.items() if sheet.size}
            if not filled:
                raise InputError(f"{label} is empty.")
            for number, (name, sheet) in enumerate(filled.items()):
                sheet.to_csv(folder / f"{number}.csv", header=False, index=False)
                yield folder / f"{number}.csv", f"{label}, sheet {name!r}"
        else:
            with open_text(path, encoding) as text, (folder / "text").open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy)
            yield folder / "text", label


def open_text(path: Path, encoding: str | None) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding or "utf-8-sig")


def _last_rows(path: Path) -> str:
    """The whole lines near a file's end. A compressed file would have to be unpacked twice for them."""
    if path.suffix.lower() in OPENERS:
        return ""
    with path.open("rb") as file:
        file.seek(-LONGEST_ROW, os.SEEK_END)
        return file.read().partition(b"\n")[2].decode(errors="replace")


def check_quotes(path: Path, text: str, separator: str, label: str) -> None:
    """DuckDB refuses a row over `LONGEST_ROW`, but takes a shorter ending as an open quote's cell."""
    ending = text if len(text) < LONGEST_ROW else _last_rows(path)
    if ending.count('"') % 2:
        *_, last = csv.reader(io.StringIO(f"{ending}\nend"), delimiter=separator)
        if last != ["end"]:
            raise InputError(f"{label} opens a quote and never closes it, at {last[-1][:30]!r}. Remove it.")
