"""Positions as points in space, where a straight line measures the short distances of a city."""

import numpy as np
from numpy.typing import ArrayLike

from keras_st.data.earth import EARTH_KM


def in_space(degrees: ArrayLike) -> np.ndarray:
    """`[..., 2]` latitudes and longitudes as `[..., 3]` metres from the Earth's centre."""
    lat, lon = np.moveaxis(np.radians(degrees), -1, 0)
    return 1000 * EARTH_KM * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)
