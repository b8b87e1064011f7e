"""The small tables that come with a question, as a DataFrame, a list of dicts or a dict of lists.

They are kept as plain lists, since making a DataFrame of one request takes longer than answering it.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import local_time
from keras_st.data.tables import Role, plain_name
from keras_st.errors import InputError, check_choice, some

# Gives the city's time zone if it is known, which may take a look at the map.
Zone = Callable[[], str | None]


@dataclass(frozen=True, eq=False)
class Fields:
    """The `columns` of a table by the role that each plays, its `index`, and all of its `names`."""

    columns: dict[str, Any]
    index: pd.Index
    names: list[str]

    @classmethod
    def of(cls, source: Any, roles: Mapping[str, Role], name: str) -> Self:
        if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
            keys = dict.fromkeys(key for row in source for key in row)
            columns = {str(key): [row.get(key) for row in source] for key in keys}
            index: pd.Index = pd.RangeIndex(len(source))
        else:
            try:
                table = pd.DataFrame(source)
            except (TypeError, ValueError) as error:
                raise InputError(f"{name} cannot be made a table ({error}). Give a list of dicts.") from error
            columns, index = {str(key): column for key, column in table.items()}, table.index
        names = tuple(columns)
        found = {role: columns[fits[0]] for role in roles if (fits := _fitting(roles[role], names))}
        return cls(found, index, list(names))

    def check_names(self, what: str, roles: Mapping[str, Role], spare: Collection[str]) -> None:
        """Refuse a column that could play no role, and is not `spare`."""
        known = set(spare).union(*(_fitting(role, tuple(self.names)) for role in roles.values()))
        for name in self.names:
            if name not in known:
                check_choice(what, name, roles)

    @property
    def listing(self) -> str:
        return f"Found {len(self.index):,} rows, with: {some(self.names, 20) or 'no columns'}."

    def numbers(self, role: str) -> np.ndarray:
        """NaN for what is no number."""
        values = np.fromiter(self.columns[role], object)
        return np.asarray(pd.to_numeric(values, errors="coerce"), float)

    def texts(self, role: str) -> np.ndarray:
        """Empty where blank."""
        return as_text(
            ["" if _is_blank(cell) else cell for cell in self.columns.get(role, [""] * len(self.index))]
        )

    def filled(self, role: str) -> dict[int, Any]:
        """The cells that are neither blank nor an empty list, by row."""
        return {row: cell for row, cell in enumerate(self.columns.get(role, ())) if not _is_blank(cell)}

    def __contains__(self, role: str) -> bool:
        return role in self.columns


def as_text(ids: Any) -> np.ndarray:
    """Ids as text. A column with gaps turns whole numbers to floats, and 7.0 is still 7."""
    return np.array(
        [str(int(one) if isinstance(one, float) and one.is_integer() else one) for one in ids], str
    )


def city_times(values: Any, name: Callable[[int], str], zone: Zone) -> np.ndarray:
    """`values` on the city's clock. `name` gives what a message calls each row's."""
    if pd.api.types.is_datetime64_dtype(getattr(values, "dtype", object)):
        return values.to_numpy("datetime64[us]")
    keys, times = list(map(repr, values)), {}
    for row, (key, value) in enumerate(zip(keys, values, strict=True)):
        if key not in times:
            times[key] = _on_clock(value, name(row), zone)
    return np.array([times[key] for key in keys], "datetime64[us]")


def unknown_zone(found: str) -> InputError:
    return InputError(
        f"{found} not on the local clock, and the city's time zone is not known. Read the routes with "
        "timezone=, or give a local time with no offset."
    )


def _on_clock(value: Any, name: str, zone: Zone) -> pd.Timestamp:
    moment = pd.Timestamp.now("UTC") if str(value).strip().lower() in ("now", "today") else value
    written = local_time(moment, "UTC", name)
    if pd.Timestamp(moment).tz is None:
        return written
    if (timezone := zone()) is None:
        raise unknown_zone(f"{name}={value!r} is")
    return local_time(moment, timezone)


@lru_cache(maxsize=256)
def _fitting(role: Role, names: tuple[str, ...]) -> list[str]:
    return [name for form in role.names for name in names if form.fullmatch(plain_name(name))]


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip("[] ")
    return not len(cell) if pd.api.types.is_list_like(cell) else pd.isna(cell)
