"""DeepST: convolutions over the latest maps, yesterday's and last week's."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_st.errors import check_count
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.demand_features import TargetContext
from keras_st.layers.raster import FromRaster, ToRaster
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.models.baselines.demand.head import count_model
from keras_st.models.baselines.demand.scaled_lags import LagsAsFeatures, ScaledLags

EXTERNAL_UNITS = 10


def deepst(profile: DemandProfile, *, filters: int = 32) -> keras.Model:
    """The network of Zhang et al. (SIGSPATIAL 2016).

    Closeness, period and trend each get a convolution; three more read them together, and the
    calendar and weather are added. The publication has `filters=64`, scales all regions alike and
    ends in a tanh. Here each region has its own scale, and a softplus trains with `CountLoss`.

    Args:
        profile: The training data's sizes and statistics.
        filters: The width of each convolution.
    """
    inputs, layout = profile.inputs(), profile.layout
    branches = [convolve(images, filters, "relu") for images in closeness_period_trend(profile, inputs)]
    images = convolve(convolve(layers.Concatenate()(branches), filters, "relu"), filters, "relu")
    scores = FromRaster.of(layout)([convolve(images, len(layout.channels)), inputs["minute"]])
    return count_model("deepst", profile, inputs, scores + externals(profile, inputs))


def convolve(images: Any, filters: int, activation: str | None = None) -> Any:
    check_count("filters", filters)
    return layers.Conv2D(filters, 3, padding="same", activation=activation)(images)


def closeness_period_trend(profile: DemandProfile, inputs: dict[str, Any]) -> list[Any]:
    """Images of the latest steps, of this time on earlier days, and on earlier weeks; those there are."""
    window, lags = profile.window, profile.schema.lags
    check_count("history", window.history)
    days_ago = np.round(lags / profile.layout.steps_per_day)
    kinds = np.select([lags <= window.history, days_ago <= window.days], [0, 1], 2)
    scaled = ScaledLags.of(profile)(inputs)
    groups = [np.flatnonzero(kinds == kind).tolist() for kind in np.unique(kinds)]
    return [ToRaster.of(profile.layout)(LagsAsFeatures(places)(scaled)) for places in groups]


def externals(profile: DemandProfile, inputs: dict[str, Any]) -> Any:
    """What the calendar and weather add to each region and channel, which have their own weights."""
    hidden = layers.Dense(EXTERNAL_UNITS, "relu")(TargetContext.of(profile)(inputs))
    weights = [RegionEmbedding.of(profile.layout, EXTERNAL_UNITS)(hidden) for _ in profile.layout.channels]
    return ops.stack([ops.sum(hidden * channel, axis=-1) for channel in weights], axis=-1)
