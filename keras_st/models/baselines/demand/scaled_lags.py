"""The plain input of the ordinary demand baselines."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import FullPrecision, Table, serializable
from keras_st.layers.demand_features import region_scale


@serializable
class ScaledLags(FullPrecision):
    """`profile.inputs()` to counts over `region_scale`, `[batch, run, lag, region, channel]`.

    An unknown lag reads as the region's mean. So does a lag that reaches further back than the
    training data did, such as last week's after three days: no weight has learnt what it means.

    Args:
        shape: The regions and channels.
        taught: For each lag, whether training sees it.
    """

    def __init__(self, shape: Sequence[int], taught: Sequence[bool], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.taught = np.array(taught, np.float32)
        self.mean = Table(tuple(shape))
        self.scale = Table(tuple(shape))
        self.built = True

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        layer = cls(
            profile.mean.shape, (profile.schema.lags < profile.seasons.length).tolist(), name="scaled"
        )
        layer.mean.values.assign(profile.mean)
        layer.scale.values.assign(region_scale(profile))
        return layer

    def call(self, inputs: dict[str, Any]) -> Any:
        known = (inputs["observed"] * self.taught)[..., None, None]
        return ops.where(known > 0, inputs["counts"], self.mean.values) / self.scale.values

    def compute_output_spec(self, inputs: dict[str, Any]) -> keras.KerasTensor:
        return keras.KerasTensor(inputs["counts"].shape)


@serializable
class LagsAsFeatures(keras.layers.Layer):
    """`[batch, run, lag, region, channel]` to `[batch, run, region, feature]`, of the lags at `places`."""

    def __init__(self, places: Sequence[int] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = places and list(places)

    def call(self, lags: Any) -> Any:
        if self.places:
            lags = ops.take(lags, np.array(self.places), axis=2)
        _, _, count, regions, channels = lags.shape
        by_region = ops.transpose(lags, (0, 1, 3, 2, 4))
        return ops.reshape(by_region, (ops.shape(lags)[0], -1, regions, count * channels))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:2], shape[3], (len(self.places) if self.places else shape[2]) * shape[4])
