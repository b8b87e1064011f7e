"""Diffusion over the graph of nearby regions, and DCRNN's recurrent layer."""

from typing import TYPE_CHECKING, Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.errors import check_count
from keras_st.layers.base import Table, serializable

if TYPE_CHECKING:
    from keras_st.data.demand.layout import Layout

NEIGHBOURS = 8


def nearest_regions(layout: "Layout") -> tuple[np.ndarray, np.ndarray]:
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
    def of(cls, layout: "Layout", **options: Any) -> Self:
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
        mean = ops.matmul(self.shares.values[:, None], ops.take(rows, self.members.values, axis=0))
        return ops.reshape(mean, ops.shape(by_region))

    def compute_output_shape(self, shape: Any) -> Any:
        return shape


@serializable
class DiffusionGRU(NeighbourMean):
    """A GRU whose gates read each region and its neighbours up to `hops` away (Li et al., ICLR 2018).

    `[batch, run, lag, region, feature]` becomes the state after each lag, `[batch, run, lag, region, units]`.
    """

    def __init__(self, regions: int, neighbours: int, units: int, hops: int = 2, **kwargs: Any) -> None:
        super().__init__(regions, neighbours, **kwargs)
        check_count("units", units)
        check_count("hops", hops, least=0)
        self.units = units
        self.hops = hops
        # The gates start open, so that the state is kept until training says otherwise.
        self.gates = keras.layers.Dense(2 * units, "sigmoid", bias_initializer="ones")
        self.candidate = keras.layers.Dense(units, "tanh")
        self.built = False

    def build(self, shape: Any) -> None:
        for dense in (self.gates, self.candidate):
            dense.build((None, (self.hops + 1) * (shape[-1] + self.units)))

    def call(self, lags: Any) -> Any:
        frames = ops.unstack(ops.transpose(lags, (2, 3, 0, 1, 4)))
        states = [ops.zeros((*ops.shape(frames[0])[:-1], self.units), self.compute_dtype)]
        for frame in frames:
            spread, state = self._spread(frame), states[-1]
            reset, keep = ops.split(self.gates(ops.concatenate(spread + self._spread(state), -1)), 2, -1)
            candidate = self.candidate(ops.concatenate(spread + self._spread(reset * state), -1))
            states.append(candidate + keep * (state - candidate))
        return ops.transpose(ops.stack(states[1:]), (2, 3, 0, 1, 4))

    def _spread(self, by_region: Any) -> list[Any]:
        powers = [by_region]
        for _ in range(self.hops):
            powers.append(self.diffuse(powers[-1]))
        return powers

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:-1], self.units)
