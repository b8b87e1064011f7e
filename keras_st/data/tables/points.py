"""A position, or a path, in one column: WKT, GeoJSON or a pair of numbers."""

import re
from collections.abc import Sequence

import numpy as np

NUMBER = r"-?\d+(?:\.\d*)?(?:[eE]-?\d+)?"
PAIR = rf"({NUMBER})[^-\d]+({NUMBER})"
FIRST = rf"^(?:SRID=\d+;)?[^-\d]*{PAIR}"
LAST = rf"[,(\[]\s*({NUMBER})[, ]+({NUMBER})(?:[, ]+{NUMBER})?\s*[\])][^\d]*$"
DECIMAL = r"-?\d{1,3}\.\d+"
BARE = rf"{DECIMAL}°?[,; ] *{DECIMAL}°?(, *{NUMBER})? *"
POINT = re.compile(
    rf"(SRID=\d+;)?POINT ?Z? ?\(.*|\{{.*(Point|\blat).*\}}|(geo:)?{BARE}|\( *{BARE}\)|\[ *{BARE}\]",
    re.I | re.S,
)
PATH = re.compile(r"(SRID=\d+;)?(MULTI)?LINESTRING ?Z? ?\(.*|\{.*LineString.*\}|\[\s*[\[(].*", re.I | re.S)


def holds(shape: re.Pattern[str], sample: Sequence[str]) -> bool:
    """Whether most of a column's first values have this `shape`, such as a `POINT` or a `PATH`."""
    filled = [value for value in sample if re.search(r"\d", value)]
    return 2 * sum(bool(shape.fullmatch(value)) for value in filled) > len(filled)


def latitude_first(name: str, value: str) -> bool:
    """The order that the value or its column's name spells out, or else the custom of its notation."""
    for text in (value.lower(), name.lower()):
        if (lat := re.search("lat", text)) and (lon := re.search("lon|lng", text)):
            return lat.start() < lon.start()
    return not re.search(r"\[|point|linestring", value, re.IGNORECASE)


def first_pairs(sample: Sequence[str]) -> np.ndarray:
    """Each value's first two numbers, as written."""
    pairs = [found.groups() for value in sample if (found := re.match(FIRST, value))]
    return np.array(pairs, float).reshape(-1, 2)


def coordinate_sql(position: int, index: int, last: bool) -> str:
    """Number `index` of the column's first point, or of a path's `last`."""
    return (
        f"TRY_CAST(regexp_extract(c{position}::VARCHAR, '{LAST if last else FIRST}', {index + 1}) AS DOUBLE)"
    )
