"""Stray quotes, which would make one cell of all the rows between them."""

import os
import re
from pathlib import Path

from keras_st.data.tables.headers import TextLayout, shape_of
from keras_st.data.tables.sources import LONGEST_ROW
from keras_st.errors import InputError


def ends_oddly(path: Path) -> bool:
    """Whether a line near the end has an odd number of quotes. DuckDB drops an open quote's rows there."""
    with path.open("rb") as file:
        file.seek(-min(path.stat().st_size, 2 * LONGEST_ROW), os.SEEK_END)
        ending = file.read().partition(b"\n")[2] if file.tell() else file.read()
    if b'"' not in ending:
        return False
    marks = ending.translate(None, bytes(set(range(256)) - set(b'"\r\n')))
    return b'"' in marks.replace(b'""', b"")


def check_quotes(path: Path, layout: TextLayout, label: str) -> None:
    """Refuse a quote that never closes, and a quoted cell whose lines are rows of the table."""
    mark = re.escape(layout.separator)
    cell = rf' *+(?:"[^"]*+"[^"{mark}]*+)++|(?! *")[^{mark}]*+'
    is_closed = re.compile(rf"(?:{cell})(?:{mark}(?:{cell}))*+").fullmatch
    opened, first, rows = 0, "", False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if opened:
                rows = rows or (number - opened < 20 and _are_rows(first, line, layout))
                if '"' in line and is_closed(f'"{line}'):
                    if rows:
                        raise InputError(
                            f"In {label}, a quote opens on line {opened:,} and closes on line {number:,}, "
                            f"which makes one cell of the rows between: {first[:60].strip()!r}. Remove both."
                        )
                    opened = 0
            elif '"' in line and number > layout.skip and not is_closed(line):
                opened, first = number, line
    if opened:
        raise InputError(
            f"{label} opens a quote on line {opened:,} and never closes it: {first[:60].strip()!r}."
        )


def _are_rows(first: str, other: str, layout: TextLayout) -> bool:
    """Whether both lines have all the table's cells, and a time or a number in the same one."""
    cells = [line.replace('"', "").strip("\n").split(layout.separator) for line in (first, other)]
    if min(map(len, cells)) < len(layout.header):
        return False
    return any(shape_of(a) == shape_of(b) != "text" for a, b in zip(*cells, strict=False))
