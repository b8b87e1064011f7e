"""Which column plays which role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal

from keras_st.errors import InputError, check_choice, some

Kind = Literal["time", "lat", "lon", "number", "count", "id", "text", "other"]
Columns = Mapping[str, str | Sequence[str] | None]
Positions = dict[str, Sequence[int]]

TIME = "(date)?time(stamp)?|date(and)?hour|ts|fechahora|zeit(punkt|stempel)?|日時|时间|일시"
LAT = "(lat|latitude|latitud|latitudine|breitengrad|위도|纬度|緯度)(deg|degrees|wgs84)?"
LON = "(lon|lng|long|longitude|longitud|longitudine|langengrad|경도|经度|経度)(deg|degrees|wgs84)?"


class Role:
    """What a column means to a reader.

    Args:
        kind: How its values are read. "time": local wall-clock times. "lat", "lon": degrees, missing if
            out of range or at 0,0. "number", "count": floats. "id": the user's own ids. "text": strings.
            "other": left as they are, such as lists.
        *names: Patterns for a column's whole `plain_name`, best first. The first pattern that fits any
            column decides. With none, only `columns=` can fill the role.
        required: Whether a table without it is refused.
    """

    def __init__(self, kind: Kind, *names: str, required: bool = False) -> None:
        self.kind = kind
        # Hangul decomposes in `plain_name`, so patterns must too.
        self.names = [re.compile(unicodedata.normalize("NFKD", name)) for name in names]
        self.required = required

    def candidates(self, header: Sequence[str]) -> list[int]:
        plain = [plain_name(column) for column in header]
        fits = ([i for i, column in enumerate(plain) if name.fullmatch(column)] for name in self.names)
        return next(filter(None, fits), [])


def plain_name(column: object) -> str:
    """A name without case, accents, spacing or punctuation: "Start Time" is "starttime"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", str(column))).casefold()


def check_columns(columns: Columns | None) -> dict[str, str | Sequence[str] | None]:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns= maps roles to your columns, as {{'time': 'when'}}, not {columns!r}.")
    return dict(columns or {})


def find_candidates(
    header: Sequence[str], roles: Mapping[str, Role], columns: Columns, label: str
) -> dict[str, list[int]]:
    """The positions that could play each role. A column the user named plays no other role."""
    for role in columns:
        check_choice("role in columns=", role, roles)
    named = {
        role: [_position(header, name, role, label) for name in as_names(names)]
        for role, names in columns.items()
    }
    taken = {position for positions in named.values() for position in positions}
    free = ["" if position in taken else column for position, column in enumerate(header)]
    return {name: role.candidates(free) for name, role in roles.items()} | named


def as_names(value: object) -> list[str]:
    """One entry of `columns=`: no column, one, or a date and a time of day."""
    return [] if value is None else [str(v) for v in (value if isinstance(value, list | tuple) else [value])]


def _position(header: Sequence[str], name: str, role: str, label: str) -> int:
    exact = [i for i, column in enumerate(header) if column == name]
    fits = exact or [i for i, column in enumerate(header) if plain_name(column) == plain_name(name)]
    if len(fits) != 1:
        found = f"{len(fits)} columns named" if fits else "no column"
        raise InputError(
            f"{label} has {found} {name!r}, given for {role!r} in columns=. "
            f"Its columns are: {some(header, 40)}."
        )
    return fits[0]
