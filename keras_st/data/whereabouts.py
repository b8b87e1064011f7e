"""What positions say about a city's clock, and whether they agree with what else is known of it."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from importlib.resources import files
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_st.data.timezones import seasons

INHABITED = (-56, 72)  # Latitudes.
LOOKUPS = 50
ONE_CITY = 0.9  # The share of positions that must keep one clock.


@dataclass(frozen=True)
class Whereabouts:
    """What is known of a city apart from its positions.

    Attributes:
        timezone: Its zone. UTC says nothing about a place.
        holidays: Its country, as "DE" or "DE-BY".
        offset: An offset from UTC that its stamps carry.
    """

    timezone: str | None = None
    holidays: str | None = None
    offset: timedelta | None = None

    def swapped(self, lat: float, lon: float, at_sea: bool = False) -> str | None:
        """Why a typical position must have its coordinates the wrong way round, if it must.

        `at_sea` allows a position that is far from any land.
        """
        if not _inhabited(lat):
            return "nobody lives at that latitude" if abs(lat) > 0 else None
        if not _inhabited(lon):
            return None
        written, turned = _zone(lat, lon), _zone(lon, lat)
        if turned is None:
            return None
        said, agreed = self._agreed(turned), self._agreed(written)
        if said and not agreed:
            return f"only the other order lies in {said}"
        around = (_zone(lat + north, lon + east) for north, east in product((0, -1, 1), repeat=2))
        return None if at_sea or any(around) else "that is in the open sea"

    def _agreed(self, zone: str | None) -> str | None:
        """The known fact that `zone` agrees with."""
        if zone is None:
            return None
        if self.timezone not in (None, "UTC") and _offsets(zone) == _offsets(self.timezone):
            return self.timezone
        if self.holidays and _countries().get(zone) == self.holidays.partition("-")[0]:
            return self.holidays
        return "the zone of its times" if self.offset in _offsets(zone) else None


def zone_at(lat: ArrayLike, lon: ArrayLike) -> str | None:
    """The time zone of these positions. None if they are at sea, or keep several clocks."""
    points = np.column_stack([lat, lon]).astype(float)
    points = points[(np.abs(points) <= [90, 180]).all(1) & points.any(1)]
    zones = pd.Series([_zone(*point) for point in points[:: len(points) // LOOKUPS + 1]]).dropna()
    if zones.empty:
        return None
    usual = zones.mode()[0]
    return usual if np.mean([_offsets(zone) == _offsets(usual) for zone in zones]) >= ONE_CITY else None


def _inhabited(lat: float) -> bool:
    return INHABITED[0] <= lat <= INHABITED[1]


def _zone(lat: float, lon: float) -> str | None:
    from tzfpy import get_tz

    name = get_tz(lon, lat)
    return name if name and not name.startswith("Etc/") else None


@cache
def _offsets(zone: str) -> tuple[timedelta | None, ...]:
    return tuple(day.utcoffset() for day in seasons(zone))


@cache
def _countries() -> dict[str, str]:
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines()
    return {cells[2]: cells[0] for line in lines if line[0] != "#" and (cells := line.split("\t"))}
