"""Where a text table begins, what separates its cells, and what its columns are called."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from keras_st.data.tables.sources import not_text
from keras_st.data.whereabouts import Whereabouts
from keras_st.errors import InputError

SEPARATORS = ",;\t|"
HEAD_LINES = 50
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?\b.*|\d{4}-\d\d-\d\dT.*"
    r"|\d\d?[-/.](\d\d?|\w{3})[-/.]\d{2,4}( .*)?|.* \d\d:\d\d:\d\d.*"
)
SHAPES = {
    "time": rf"{DATE.pattern}|1\d{{9}}(\d{{3}})*",
    "number": r"-?\d+([.,]\d+)?",
    "position": r"POINT ?\(.*",
}
DEGREES = r"-?\d{1,3}[.,]\d+([eE][-+]\d+)?"

Known = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class TextLayout:
    """A text table's columns, its separator, and the lines above its first row.

    Attributes:
        titles: The cells of the lines above the header.
        aliases: Other names for the columns, to try where `header` names no column for a role.
        first_row: Its cells, if the file has no header.
    """

    header: list[str]
    separator: str = ","
    skip: int = 0
    titles: list[list[str]] = field(default_factory=list)
    aliases: list[list[str]] = field(default_factory=list)
    first_row: list[str] = field(default_factory=list)


def text_layout(lines: list[str], label: str, known: Known, names: Sequence[str] | None) -> TextLayout:
    """Find the header, under any titles: the line where `known` recognises most columns."""
    if "\0" in "".join(lines):
        raise not_text(label, None)
    cells = [[cell for cell in re.split(f"[{SEPARATORS}]", line) if cell.strip()] for line in lines]
    if not any(cells):
        raise InputError(f"{label} is empty.")
    at = max(range(len(lines)), key=lambda i: (known(cells[i]), min(len(cells[i]), 3)))
    splits = {mark: _split(lines[at], mark) for mark in SEPARATORS}
    separator = max(splits, key=lambda mark: (known(splits[mark]), len(splits[mark])))
    rows = [_split(line, separator) for line in lines]
    header = rows[at]
    if names is not None and not known(header):
        return TextLayout(list(names), separator)
    if _is_row(header, next(filter(any, rows[at + 1 :]), header), known):
        at = next(i for i, row in enumerate(rows) if _is_row(row, header, known))
        numbers = [str(position) for position in range(len(header))]
        evident = max(
            (_evident_names(row) for row in rows[at : at + 3] if len(row) == len(header)), key=_named
        )
        return TextLayout(numbers, separator, at, aliases=[evident], first_row=rows[at])
    while len(header) > 1 and not header[-1]:
        header.pop()
    return TextLayout(header, separator, at + 1, rows[:at])


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def shape_of(cell: str) -> str:
    return next((shape for shape, pattern in SHAPES.items() if re.fullmatch(pattern, cell)), "text")


def _is_row(line: list[str], other: list[str], known: Known) -> bool:
    """Whether a line holds values and not names: it has a time, or numbers, where the `other` line does."""
    pairs = [(shape_of(a), shape_of(b)) for a, b in zip(line, other, strict=False) if a and b]
    if len(line) != len(other) or any(a != "time" and b == "time" for a, b in pairs):
        return False
    if ("time", "time") in pairs:
        return len(pairs) > 1 or len(line) == 1
    alike = all(a == b for a, b in pairs) and ("number", "number") in pairs
    return alike and not known(line) and bool(line[0]) and "time" not in map(shape_of, other)


def _named(names: list[str]) -> int:
    return sum(map(bool, names))


def _evident_names(row: list[str]) -> list[str]:
    """Names for what a row shows beyond doubt: its one time, its position, and whose they are."""
    shapes = [shape_of(cell) for cell in row]
    names = [shape if shape in ("time", "position") and shapes.count(shape) == 1 else "" for shape in shapes]
    pair = [i for i, cell in enumerate(row) if re.fullmatch(DEGREES, cell)]
    pair = pair[1:] if len(pair) == 3 and pair[0] == 0 else pair  # An id such as 7.0.
    if len(pair) == 2:
        a, b = (float(row[i].replace(",", ".")) for i in pair)
        forward, backward = Whereabouts().swapped(a, b), Whereabouts().swapped(b, a)
        if bool(forward) != bool(backward):
            names[pair[0]], names[pair[1]] = ("lon", "lat") if forward else ("lat", "lon")
    rest = [name for name, cell in zip(names[1:], row[1:], strict=True) if cell]
    if not names[0] and "time" in rest and {"position", "lat"} & set(rest) and all(rest):
        names[0] = "device"
    return names
