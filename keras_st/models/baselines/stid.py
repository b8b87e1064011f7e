"""STID: an MLP that is told which region and which time it is looking at."""

from typing import TYPE_CHECKING

import keras
from keras import layers

from keras_st.errors import check_counts
from keras_st.layers.base import Join
from keras_st.layers.demand_features import TargetContext
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.layers.scaled_lags import LagsAsFeatures, ScaledLags
from keras_st.layers.time_embedding import TimeEmbedding
from keras_st.models.baselines.head import count_model

if TYPE_CHECKING:
    from keras_st.tasks.demand.profile import DemandProfile


def stid(profile: "DemandProfile", *, size: int = 32, blocks: int = 3) -> keras.Model:
    """Spatial and temporal identities (Shao et al., CIKM 2022).

    Embeddings of a region's lags, the region, the time of day and the weekday pass through residual
    MLP blocks. Unlike the publication, it reads the weather with the lags, has no dropout, ends in
    a softplus, and trains with `CountLoss`: absolute error would forecast the median.

    Args:
        profile: The training data's sizes and statistics.
        size: The width of each of the four embeddings.
        blocks: How many residual blocks there are.
    """
    check_counts(size=size, blocks=blocks)
    inputs = profile.inputs()
    lags = LagsAsFeatures()(ScaledLags.of(profile)(inputs))
    series = layers.Dense(size)(Join()([lags, TargetContext.of(profile)(inputs)]))
    region = RegionEmbedding.of(profile.layout, size)(lags)
    hidden = Join()([series, region, TimeEmbedding(size, profile.holidays)(inputs["minute"])])
    for _ in range(blocks):
        hidden += layers.Dense(4 * size, kernel_initializer="zeros")(layers.Dense(4 * size, "relu")(hidden))
    return count_model("stid", profile, inputs, layers.Dense(len(profile.layout.channels))(hidden))
