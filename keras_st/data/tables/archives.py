"""From compressed files, workbooks and other encodings to plain files in a scratch folder."""

import bz2
import codecs
import lzma
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from isal import igzip

from keras_st.data.tables.sources import COMPRESSED, EXCEL, PARQUET, readable, tables_in
from keras_st.errors import InputError

OPENERS: dict[str, Callable[..., Any]] = dict(zip(COMPRESSED, (igzip.open, bz2.open, lzma.open), strict=True))
MAX_EXPANSION = 100  # Tables pack to between a third and a thirtieth of their size.
ANY_FILE_BYTES = 100_000_000
CHUNK_BYTES = 2**20


class Allowance:
    """The bytes that one file, with all that is packed in it, may still expand to."""

    def __init__(self, path: Path, label: str) -> None:
        self.label = label
        self.left = self.limit = max(ANY_FILE_BYTES, MAX_EXPANSION * path.stat().st_size)

    def check(self, path: Path) -> None:
        """Refuse a file by the size that it declares, before any of it is expanded."""
        if path.suffix.lower() == ".gz" and path.stat().st_size > 4:
            self._refuse_over(_gzip_size(path, self.left))
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                self.spend(sum(member.file_size for member in archive.infolist()))

    def spend(self, size: int) -> None:
        self._refuse_over(size)
        self.left -= size

    def _refuse_over(self, size: int) -> None:
        if size > self.left:
            raise InputError(
                f"{self.label} would expand past {self.limit / 1e6:,.0f} MB. The limit is "
                f"{MAX_EXPANSION} times a file's size, or {ANY_FILE_BYTES / 1e6:.0f} MB if that is more. "
                "If you trust the file, unpack it yourself."
            )


def _gzip_size(path: Path, most: int) -> int:
    """The size in its last bytes. Those of a cut file are noise, so a large size is counted, up to `most`."""
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        declared = int.from_bytes(file.read(), "little")
    if declared <= most:
        return declared
    with igzip.open(path) as stream:
        return stream.seek(most + 1)


def unpack(
    path: Path, label: str, encoding: str | None, scratch: Path, allowance: Allowance | None = None
) -> Iterator[tuple[Path, str]]:
    """The Parquet or UTF-8 text files in `path`, each with its name for messages."""
    suffix = path.suffix.lower()
    if suffix == ".kst":
        raise InputError(f"{label} is a saved predictor, not a table. Open it with kst.load().")
    with readable(label, encoding):
        utf8 = codecs.lookup(encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        if suffix in PARQUET or (utf8 and suffix not in (".zip", *COMPRESSED, *EXCEL)):
            yield path, label
            return
        folder, allowance = Path(tempfile.mkdtemp(dir=scratch)), allowance or Allowance(path, label)
        allowance.check(path)
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
            if not (members := tables_in(folder)):
                raise InputError(f"{label} holds no CSV, JSON, Parquet or Excel file.")
            for member in members:
                yield from unpack(member, f"{member.name} in {label}", encoding, scratch, allowance)
        elif suffix in COMPRESSED:
            # DuckDB's own gzip ignores the checksum.
            with OPENERS[suffix](path) as stream, (folder / path.stem).open("wb") as copy:
                while chunk := stream.read(CHUNK_BYTES):
                    allowance.spend(copy.write(chunk))
            yield from unpack(folder / path.stem, label, encoding, scratch, allowance)
        elif suffix in EXCEL:
            yield from _sheets(path, label, folder)
        else:
            with path.open(encoding=encoding) as text, (folder / "text").open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy)
            yield folder / "text", label


def _sheets(path: Path, label: str, folder: Path) -> Iterator[tuple[Path, str]]:
    sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    filled = {name: sheet for name, sheet in sheets.items() if sheet.size}
    if not filled:
        raise InputError(f"{label} is empty.")
    for number, (name, sheet) in enumerate(filled.items()):
        sheet.to_csv(folder / f"{number}.csv", header=False, index=False)
        yield folder / f"{number}.csv", f"{label}, sheet {name!r}"
