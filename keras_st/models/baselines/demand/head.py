"""The end that the neural demand baselines share."""

from typing import Any

import keras
import numpy as np
from keras import layers

from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.demand_features import ToCounts, region_scale
from keras_st.layers.raster import PickRegions


def count_model(
    name: str, profile: DemandProfile, inputs: dict[str, Any], scores: Any, *, bounded: bool = False
) -> keras.Model:
    """The model whose forecast is a softplus of `scores[batch, run, region, channel]` in each region's scale.

    If `bounded`, it is a sigmoid's share of the training maximum.
    """
    regions = inputs.get("regions")
    shares = layers.Activation("sigmoid" if bounded else "softplus")(PickRegions()(scores, regions))
    scale = np.full_like(profile.mean, profile.maximum) if bounded else region_scale(profile)
    return keras.Model(inputs, ToCounts.of(scale)(shares, regions), name=name)
