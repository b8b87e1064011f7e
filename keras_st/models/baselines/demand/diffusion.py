"""Diffusion over the graph of nearby regions."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.data.demand.layout import Layout
from keras_st.layers.base import Table, serializable

NEIGHBOURS = 8


def nearest_regions(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Each region's nearest others, `[region, neighbour]`, and their Gaussian weights, which sum to one."""
    from scipy.spatial import KDTree

    regions = layout.regions
    if len(regions) == 1:
        return np.zeros((1, 1), int), np.ones((1, 1))
    points = regions[["row", "col"]].to_numpy(float)
    if not layout.grid and regions[["lat", "lon"]].notna().all(axis=None):
        points = np.c_[regions["lat"], regions["lon"] * np.cos(np.radians(regions["lat"].mean()))]
    distances, members = KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))
    # Stations can share a spot, so a region need not be first among its own nearest.
    others = np.argsort(members == np.arange(len(points))[:, None], axis=1, stable=True)[:, :-1]
    distances, members = (np.take_along_axis(array, others, 1) for array in (distances, members))
    # Each region has its own width, so that a remote one's weights do not all vanish.
    weights = np.exp(-((distances / (distances.mean(1, keepdims=True) + 1e-9)) ** 2))
    return members, weights / weights.sum(1, keepdims=True)


@serializable
class NeighbourMean(keras.layers.Layer):
    """One step of diffusion: each region of `[batch, frame, region, feature]` gets its neighbours' mean.

    The graph is stored as lists of neighbours, so that its size grows in step with the city's.
    """

    def __init__(self, regions: int, neighbours: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.members = Table((regions, neighbours), "int32")
        self.shares = Table((regions, neighbours))
        self.built = True

    @classmethod
    def of(cls, layout: Layout, **options: Any) -> Self:
        members, shares = nearest_regions(layout)
        layer = cls(*members.shape, **options)
        layer.members.values.assign(members)
        layer.shares.values.assign(shares)
        return layer

    def call(self, frames: Any) -> Any:
        return ops.transpose(self.diffuse(ops.transpose(frames, (2, 0, 1, 3))), (1, 2, 0, 3))

    def diffuse(self, by_region: Any) -> Any:
        """The same for `[region, ...]`, where each region's values lie together and gather quickly."""
        rows = ops.reshape(by_region, (self.members.values.shape[0], -1))
        mean = ops.matmul(
            ops.cast(self.shares.values, rows.dtype)[:, None], ops.take(rows, self.members.values, axis=0)
        )
        return ops.reshape(mean, ops.shape(by_region))

    def compute_output_shape(self, shape: Any) -> Any:
        return shape
