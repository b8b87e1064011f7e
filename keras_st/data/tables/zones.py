"""The clock that a table says its times are on, above its header or in a column's name."""

import re
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from keras_st.data.timezones import is_timezone, seasons

Clock = str | timedelta  # A zone, or a fixed offset from UTC.

STANDARD = "standard"
# Hours from UTC. Where one has several meanings, the city's own comes first.
ABBREVIATIONS = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"WET": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
DECLARES = r"(?:time.?zone|\btz\b|\b(?:times?|hours?|dates?|stamps?)\b.{0,30}?\b(?:in|are))\W*(.+)"
NAME = r"\b(?:[A-Z][a-z]+/[\w/+-]+|(?:UTC|GMT) ?[+-]\d\d?(?::?\d\d)?|(?i:local standard)|[A-Z]{3,4})\b"


def abbreviations(timezone: str) -> dict[str, timedelta]:
    """The offsets that names such as "EST" stand for, as a reader in `timezone` would take them."""
    return {name: timedelta(hours=hours) for name, hours in ABBREVIATIONS.items()} | _own_abbreviations(
        timezone
    )


def standard_offset(timezone: str) -> timedelta:
    return min(day.utcoffset() or timedelta() for day in seasons(timezone))


def parse_offset(text: str) -> timedelta | None:
    """The offset that `text` ends in, such as "+05:30"."""
    found = re.search(r"([+-])(\d\d??):?(\d\d)?$", text)
    return int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) if found else None


def named_clock(name: str, timezone: str | None) -> Clock | None:
    """The clock that `name` stands for, in a city of that `timezone`."""
    if name.lower() in (STANDARD, "lst", "local standard"):
        return standard_offset(timezone) if timezone else None
    if name in ("UTC", "GMT"):
        return "UTC"
    if "/" in name:
        return name if is_timezone(name) else None
    offset = abbreviations(timezone or "UTC").get(name, parse_offset(name))
    return "UTC" if offset == timedelta() else offset


def declared_clock(column: str, titles: Sequence[Sequence[str]], timezone: str | None) -> Clock | None:
    """The clock that a column's name gives, or else the lines above the header."""
    names = [
        name.upper()
        for name in re.findall(r"(?<!o)utc(?: ?[+-]\d\d?)?|gmt(?: ?[+-]\d\d?)?|\blst\b", column, re.I)
    ]
    # Facts stand beside their names, or in the line below.
    below = [": ".join(pair) for rows in pairwise(titles) for pair in zip(*rows, strict=False)]
    facts = [*(" ".join(cells) for cells in titles), *below]
    for fact in facts:
        if seconds := re.fullmatch(r"utc.?offset.?seconds\W*?(-?\d+)\s*", fact, re.IGNORECASE):
            return timedelta(seconds=int(seconds[1])) or "UTC"
    for fact in facts:
        if stated := re.search(DECLARES, fact, re.IGNORECASE):
            names += re.findall(NAME, stated[1])
    # In a sentence, the city's own "EST" is a loose word for its wall clock.
    loose = set(_own_abbreviations(timezone or "UTC")) - {"UTC", "GMT"}
    return next(filter(None, (named_clock(name, timezone) for name in names if name not in loose)), None)


def _own_abbreviations(timezone: str) -> dict[str, timedelta]:
    return {f"{day:%Z}": day.utcoffset() or timedelta() for day in seasons(timezone) if f"{day:%Z}".isalpha()}
