"""The box and the cells of a grid."""

from numbers import Real
from typing import Any

import numpy as np

from keras_st.data.demand.layout import Bounds
from keras_st.data.demand.limits import SMALLEST_CELL, check_size
from keras_st.data.demand.places import UNIT
from keras_st.data.earth import METRES_PER_DEGREE
from keras_st.data.tables.engine import DuckDBSession
from keras_st.errors import InputError, check_count

DEFAULT_CELL = 700
BIN = 1e-3  # Degrees.
TAIL = 0.0025


def check_cells(cell_size: Any, shape: Any) -> None:
    if cell_size is not None and shape is not None:
        raise InputError("Give cell_size= or shape=, not both: with the bounds, each decides the other.")
    if cell_size is not None and not (
        isinstance(cell_size, Real) and SMALLEST_CELL <= float(cell_size) < np.inf
    ):
        raise InputError(
            f"cell_size={cell_size!r} must be a number of metres, at least {SMALLEST_CELL}. "
            "0.01 degrees is about cell_size=1000."
        )
    if shape is not None:
        if np.shape(shape) != (2,):
            raise InputError(f"shape={shape!r} must be (rows, cols), such as (14, 10).")
        for side in shape:
            check_count("Each side of shape", side)
        check_size(regions=int(shape[0]) * int(shape[1]))


def cells_in(bounds: Bounds, cell_size: float | None) -> tuple[int, int]:
    """The rows and columns that cut `bounds` into cells of about `cell_size`."""
    rows, cols = (max(1, round(side)) for side in _sides(bounds, cell_size))
    check_size(regions=rows * cols)
    return rows, cols


def whole_cells(bounds: Bounds, cell_size: float | None) -> Bounds:
    """`bounds`, grown evenly to a whole number of cells."""
    corners, sides = np.reshape(bounds, (2, 2)), _sides(bounds, cell_size)[::-1]
    west, south, east, north = (
        (corners.mean(0) + (corners - corners.mean(0)) * np.ceil(sides) / sides).ravel().round(6).tolist()
    )
    return west, south, east, north


def _sides(bounds: Bounds, cell_size: float | None) -> np.ndarray:
    west, south, east, north = bounds
    degrees = np.array([north - south, (east - west) * np.cos(np.radians((south + north) / 2))])
    return degrees * METRES_PER_DEGREE / (cell_size or DEFAULT_CELL)


def city_box(engine: DuckDBSession, trips: str) -> Bounds:
    """The box that holds the city's pickups, without far strays or the thin fringe."""
    y, x = (f"floor({axis} / {BIN / UNIT:.0f})::INTEGER" for axis in "yx")
    bins = engine.frame(f"SELECT {y} AS y, {x} AS x, count(*) AS n FROM ({trips}) GROUP BY ALL").dropna()
    if bins.empty:
        raise InputError(
            "No row has a position. Name the coordinates with columns=, or count by regions='stations'."
        )

    def quantile(values: Any, share: Any) -> Any:
        return np.quantile(values, share, weights=bins["n"], method="inverted_cdf")

    for axis in "yx":
        distance = (bins[axis] - quantile(bins[axis], 0.5)).abs()
        bins = bins[distance <= max(12 * quantile(distance, 0.5), 0.3 / BIN)]
    for axis in "yx":
        low, high = quantile(bins[axis], [TAIL, 1 - TAIL])
        margin = max(0.1 * (high - low), 0.01 / BIN)
        bins = bins[bins[axis].between(low - margin, high + margin)]
    corners = bins[["x", "y"]]
    west, south, east, north = (np.r_[corners.min(), corners.max() + 1] * BIN).round(6).tolist()
    return west, south, east, north
