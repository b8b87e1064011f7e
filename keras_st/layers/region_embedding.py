"""A vector for each region."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.data.demand.layout import Layout
from keras_st.layers.base import serializable


@serializable
class RegionEmbedding(keras.layers.Layer):
    """`[batch, 1, region, size]`, for any input with the batch's length.

    Args:
        ids: The regions' ids, by which an update finds each one's vector again.
        size: The width of a vector.

    Example:
        >>> tuple(kst.layers.RegionEmbedding(["a", "b", "c"], 8)(np.zeros((4, 1))).shape)
        (4, 1, 3, 8)
    """

    def __init__(self, ids: Sequence[str], size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ids = tuple(ids)
        initializer = keras.initializers.RandomNormal(stddev=0.1)
        self.embeddings = self.add_weight(shape=(len(ids), size), initializer=initializer, name="embeddings")
        self.built = True

    @classmethod
    def of(cls, layout: Layout, size: int, **kwargs: Any) -> Self:
        return cls(layout.regions["id"].astype(str).tolist(), size, **kwargs)

    @classmethod
    def frozen(cls, layout: Layout, vectors: np.ndarray, **kwargs: Any) -> Self:
        layer = cls.of(layout, vectors.shape[1], trainable=False, **kwargs)
        layer.embeddings.assign(vectors)
        return layer

    def call(self, like: Any) -> Any:
        return ops.broadcast_to(self.embeddings, (ops.shape(like)[0], 1, *self.embeddings.shape))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (shape[0], 1, *self.embeddings.shape)

    def warm_start_from(self, old: Self, same_city: bool) -> None:
        """Known regions keep their vectors, and new ones start from the mean.

        Equal ids in two cities are not one place, and frozen vectors are each city's own.
        """
        if same_city or self.trainable:
            known = dict(zip(old.ids, old.embeddings.numpy(), strict=True)) if same_city else {}
            usual = old.embeddings.numpy().mean(0)
            self.embeddings.assign(np.stack([known.get(region, usual) for region in self.ids]))
