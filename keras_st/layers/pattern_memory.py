"""MetaST's memory."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.layers.base import Table, serializable

CLUSTER_WEIGHT = 1e-4


@serializable
class PatternMemory(keras.layers.Layer):
    """Each region's state `[batch, run, region, feature]` recalls a blend of a few learnt patterns.

    While `memory` is trainable, a small cross-entropy draws a region's attention to its cluster's pattern.

    Args:
        regions: How many regions there are.
        patterns: The rows of the memory.
        width: The width of a row, and of the output.
    """

    def __init__(self, regions: int, patterns: int, width: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.clusters = Table((regions,), "int32")
        self.memory = self.add_weight((patterns, width), "glorot_uniform")

    @classmethod
    def of(cls, clusters: np.ndarray, patterns: int, **kwargs: Any) -> Self:
        layer = cls(len(clusters), patterns, **kwargs)
        layer.clusters.values.assign(clusters)
        return layer

    def build(self, shape: Any) -> None:
        width = self.memory.shape[1]
        self.query = self.add_weight((shape[-1], width), "glorot_uniform")
        self.kernel = self.add_weight((width, width), "glorot_uniform")

    def call(self, states: Any, training: bool | None = None) -> Any:
        scores = ops.log_softmax(ops.matmul(states, ops.matmul(self.query, ops.transpose(self.memory))))
        if training and self.memory.trainable:
            wanted = ops.one_hot(self.clusters.values, self.memory.shape[0])
            self.add_loss(-CLUSTER_WEIGHT * ops.mean(ops.sum(wanted * scores, axis=-1)))
        return ops.matmul(ops.exp(scores), ops.matmul(self.memory, self.kernel))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:-1], self.memory.shape[1])
