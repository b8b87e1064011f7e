"""The box and the cells of a grid."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.demand.layout import Bounds
from keras_st.data.demand.limits import SMALLEST_CELL, check_size
from keras_st.data.demand.places import UNIT
from keras_st.data.earth import METRES_PER_DEGREE
from keras_st.data.tables.engine import DuckDBSession
from keras_st.errors import InputError, check_count

DEFAULT_CELL = 700
BIN = 1e-3  # Degrees.
TAIL = 0.0025
TOWN = 0.1  # Degrees.
NEIGHBOUR = 1.5  # Degrees. A city farther off would make the grid too large.
# What tells a city that far off from a placeholder position: its share of the pickups, and its bins.
FAR_CITY, FAR_CITY_SPOTS = 0.02, 5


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
    """The box that holds the city's pickups and any second city's, without far strays or the thin fringe."""
    y, x = (f"floor({axis} / {BIN / UNIT:.0f})::INTEGER" for axis in "yx")
    bins = engine.frame(f"SELECT {y} AS y, {x} AS x, count(*) AS n FROM ({trips}) GROUP BY ALL").dropna()
    if bins.empty:
        raise InputError(
            "No row has a position. Name the coordinates with columns=, or count by regions='stations'."
        )

    cities = [_city(bins)]
    for city in _far_cities(bins, cities[0]):
        apart = np.abs(city[["y", "x"]].median() - cities[0][["y", "x"]].median()).max() * BIN
        if apart <= NEIGHBOUR:
            cities.append(city)
        elif len(city) >= FAR_CITY_SPOTS and city["n"].sum() >= FAR_CITY * bins["n"].sum():
            lat, lon = city[["y", "x"]].median() * BIN
            raise InputError(
                f"{city['n'].sum():,} trips start in another city, around latitude {lat:.2f}, longitude "
                f"{lon:.2f}, too far for one grid. Choose a city with bounds=, or use regions='stations'."
            )
    corners = pd.concat(cities)[["x", "y"]]
    west, south, east, north = (np.r_[corners.min(), corners.max() + 1] * BIN).round(6).tolist()
    return west, south, east, north


def _city(bins: pd.DataFrame) -> pd.DataFrame:
    """The bins around the median pickup."""

    def quantile(values: Any, share: Any) -> Any:
        return np.quantile(values, share, weights=bins["n"], method="inverted_cdf")

    for axis in "yx":
        distance = (bins[axis] - quantile(bins[axis], 0.5)).abs()
        bins = bins[distance <= max(12 * quantile(distance, 0.5), 0.3 / BIN)]
    for axis in "yx":
        low, high = quantile(bins[axis], [TAIL, 1 - TAIL])
        margin = max(0.1 * (high - low), 0.01 / BIN)
        bins = bins[bins[axis].between(low - margin, high + margin)]
    return bins


def _far_cities(bins: pd.DataFrame, main: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Clusters outside the `main` city that hold more pickups than a fringe does."""
    rest, least = bins.drop(main.index), max(2 * TAIL * bins["n"].sum(), 2)
    while rest["n"].sum() >= least:
        blocks = rest[["y", "x"]] // round(TOWN / BIN)
        centre = rest.groupby([blocks["y"], blocks["x"]])["n"].sum().idxmax()
        near = ((blocks - np.array(centre)).abs() <= 1).all(axis=1)
        if rest["n"][near].sum() < least:
            return
        yield _city(rest[near])
        rest = rest[~near]
