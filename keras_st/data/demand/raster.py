"""A compact raster for regions that are no grid."""

import numpy as np
import pandas as pd

from keras_st.data.ids import Ids

LARGEST_BLOCK = 400  # Assignment is cubic, so larger sets are halved first.


def with_raster(regions: pd.DataFrame) -> pd.DataFrame:
    """Give each region a `row` and `col` of its own, near those of its neighbours on the ground.

    Regions with no position follow in the last rows.
    """
    points = regions[["lat", "lon"]].to_numpy(float)
    placed = np.isfinite(points).all(1)
    cols = int(np.ceil(np.sqrt(len(regions))))
    cells = np.stack(np.divmod(np.arange(len(regions)), cols), axis=1)
    chosen = np.empty_like(cells)
    chosen[~placed] = cells[placed.sum() :]
    if placed.any():
        chosen[placed] = _assign(points[placed], cells[: placed.sum()])
    table = regions.assign(row=chosen[:, 0], col=chosen[:, 1])
    return table[["id", "lat", "lon", "row", "col", *table.columns.intersection(["geometry"])]]


def appended(regions: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """`regions` as they are, then the `new` ones in the raster's free cells and in further rows."""
    if new.empty:
        return regions
    cols = regions["col"].max() + 1
    taken = regions["row"] * cols + regions["col"]
    row, col = np.divmod(np.setdiff1d(np.arange(len(regions) + len(new)), taken)[: len(new)], cols)
    joined = pd.concat([regions, new.assign(row=row, col=col)], ignore_index=True)
    return joined.assign(id=Ids(regions["id"]).extended(new["id"]).values)


def _assign(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    if len(points) <= LARGEST_BLOCK:
        ranks = pd.DataFrame(points).rank(pct=True).to_numpy()
        targets = cells.min(0) + ranks * np.ptp(cells, axis=0)
        return cells[linear_sum_assignment(((targets[:, None] - cells) ** 2).sum(2))[1]]
    axis = np.ptp(cells, axis=0).argmax()
    point_halves, cell_halves = (
        np.array_split(xy[:, axis].argsort(kind="stable"), 2) for xy in (points, cells)
    )
    chosen = np.empty_like(cells)
    for own, free in zip(point_halves, cell_halves, strict=True):
        chosen[own] = _assign(points[own], cells[free])
    return chosen
