"""Which column plays which role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal

from keras_st.errors import InputError

Kind = Literal["time", "lat", "lon", "number", "count", "id", "text", "other"]
Column = str | int | Sequence[str | int] | None
Columns = Mapping[str, Column]
Positions = dict[str, Sequence[int]]

TIME = "(date)?time(stamp)?|date(and)?hour|ts|fechahora|zeit(punkt|stempel)?|日時|时间|일시"
LAT = "(lat|latitude|latitud|latitudine|breitengrad|위도|纬度|緯度)(deg|degrees|wgs84|e[5-7])?"
LON = "(lon|lng|long|longitude|longitud|longitudine|langengrad|경도|经度|経度)(deg|degrees|wgs84|e[5-7])?"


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


def check_columns(columns: Columns | None) -> dict[str, Column]:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns= maps roles to your columns, as {{'time': 'when'}}, not {columns!r}.")
    return dict(columns or {})


def as_names(value: object) -> list[str]:
    """One entry of `columns=`: no column, one, or a date and a time of day."""
    return [] if value is None else [str(v) for v in (value if isinstance(value, list | tuple) else [value])]
