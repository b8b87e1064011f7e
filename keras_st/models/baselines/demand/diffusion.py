"""Diffusion over the graph of nearby regions."""

from typing import Any, Self

import keras
from keras import ops

from keras_st.data.demand.layout import Layout
from keras_st.layers.base import Table, serializable
from keras_st.models.baselines.demand.nearest import nearest_regions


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
