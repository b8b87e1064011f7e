"""Degrees as metres, on an Earth that is taken as a sphere."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_KM = 6371.0
METRES_PER_DEGREE = 111_195.0


def to_metres(degrees: np.ndarray, latitude: float | np.ndarray) -> np.ndarray:
    """`[..., (lon, lat)]` as metres east and north, true to scale at `latitude`."""
    east = degrees[..., 0] * np.cos(np.radians(latitude))
    return METRES_PER_DEGREE * np.stack([east, degrees[..., 1]], axis=-1)


def in_space(degrees: ArrayLike) -> np.ndarray:
    """`[..., (lat, lon)]` as `[..., 3]` metres from the Earth's centre; a chord is then a distance."""
    lat, lon = np.moveaxis(np.radians(degrees), -1, 0)
    return 1000 * EARTH_KM * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)
