"""A part's latitudes and longitudes, from two columns or from one."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_st.data.tables import points
from keras_st.data.tables.parts import SourceFile
from keras_st.data.tables.roles import plain_name
from keras_st.data.whereabouts import Whereabouts
from keras_st.errors import InputError


@dataclass
class PositionColumns:
    """The columns `lat` and `lon`, which are the same column if it holds whole positions.

    Attributes:
        named: Whether the user named them.
        last: Whether to take the last point of a path.
    """

    part: SourceFile
    lat: int
    lon: int
    city: Whereabouts
    named: bool = False
    last: bool = False

    @cached_property
    def sample(self) -> np.ndarray:
        """The first positions as `[n, (lat, lon)]`."""
        if self.lat != self.lon:
            return np.column_stack([_degrees(self.part, self.lat), _degrees(self.part, self.lon)])
        return self._pairs[:, self._order]

    def sql(self) -> list[str]:
        """SQL for the latitude and the longitude. Refuses columns that are swapped or not in degrees."""
        y, x = _typical(self.sample)
        names = self.part.header[self.lat], self.part.header[self.lon]
        found = f"In {self.part.label}, {names[0]!r} is near {y:g} and {names[1]!r} near {x:g}"
        if max(abs(y), abs(x)) > 180 or min(abs(y), abs(x)) > 90:
            raise InputError(f"{found}, which are not degrees. Convert them to WGS84 latitude and longitude.")
        if self.lat == self.lon:
            path = self.part.holds(points.PATH, self.lat)
            return [points.coordinate_sql(self.lat, index, self.last and path) for index in self._order]
        if why := self.city.swapped(y, x, at_sea=self.named):
            raise InputError(
                f"{found}: latitude and longitude look swapped, since {why}. Swap them with columns=, "
                f"giving {names[1]!r} as the latitude and {names[0]!r} as the longitude."
            )
        return [degrees_sql(self.part, self.lat), degrees_sql(self.part, self.lon)]

    @cached_property
    def _pairs(self) -> np.ndarray:
        return points.first_pairs(self.part.sample(self.lat))

    @cached_property
    def _order(self) -> list[int]:
        """Where a pair has its latitude and longitude. Publishers break each notation's custom."""
        first = next(iter(self.part.sample(self.lat)), "")
        order = [0, 1] if points.latitude_first(self.part.header[self.lat], first) else [1, 0]
        return order[::-1] if self.city.swapped(*_typical(self._pairs[:, order])) else order


def degrees_sql(part: SourceFile, position: int) -> str:
    """Degrees have no thousands, so a comma is always the decimal mark."""
    degrees = f"c{position}"
    if part.type(position) != pa.float64():
        text = f"{degrees}::VARCHAR"  # By way of text, a float32 keeps the digits it was written with.
        pointed = f"TRY_CAST(replace(replace({text}, ',', '.'), '−', '-') AS DOUBLE)"
        degrees = f"coalesce(TRY_CAST({text} AS DOUBLE), {pointed})"
    scale = _scale(part, position)
    return degrees if scale == 1 else f"({degrees} / {scale})"


def _scale(part: SourceFile, position: int) -> int:
    """A name such as "latitudeE7" says that degrees are stored as whole numbers."""
    power = re.search(r"e([5-7])$", plain_name(part.header[position]))
    return 10 ** int(power[1]) if power else 1


def _degrees(part: SourceFile, position: int) -> np.ndarray:
    written = part.head(position).str.strip()
    degrees = pd.to_numeric(written.str.replace(",", ".").str.replace("−", "-"), "coerce").astype(float)
    if degrees.isna().all() and written.str.contains(r"\d").any():
        raise InputError(
            f"Column {part.header[position]!r} of {part.label} has {written.dropna().iloc[0]!r}. "
            "Write positions as decimal degrees, such as -73.98."
        )
    return degrees.to_numpy() / _scale(part, position)


def _typical(positions: np.ndarray) -> tuple[float, float]:
    placed = positions[np.isfinite(positions).all(1) & positions.any(1)]
    lat, lon = np.median(placed, axis=0) if len(placed) else (np.nan, np.nan)
    return lat, lon
