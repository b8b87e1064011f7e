"""STID: an MLP that is told which region and which time it is looking at."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from keras_st.data.clock import DAY_MINUTES, HOLIDAY
from keras_st.data.demand.calendar import day_kinds
from keras_st.errors import check_counts
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import Join, serializable
from keras_st.layers.demand_features import TargetContext
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.models.baselines.demand.head import count_model
from keras_st.models.baselines.demand.scaled_lags import LagsAsFeatures, ScaledLags

# Slots do not depend on the data's step, so the vectors carry over to a city with another.
SLOT_MINUTES = 5


def stid(profile: DemandProfile, *, size: int = 32, blocks: int = 3) -> keras.Model:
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


@serializable
class TimeEmbedding(keras.layers.Layer):
    """Minutes `[batch, run]` to `[batch, run, 1, 2 * size]`. A time that training never saw stays zero.

    Args:
        size: The width of each of the two vectors.
        holidays: Days since 1970. They count as an eighth weekday.
    """

    def __init__(self, size: int, holidays: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.holidays = tuple(holidays)
        self.times = keras.layers.Embedding(DAY_MINUTES // SLOT_MINUTES, size, "zeros")
        self.days = keras.layers.Embedding(HOLIDAY + 1, size, "zeros")

    def build(self, shape: Any) -> None:
        self.times.build(shape)
        self.days.build(shape)

    def call(self, minutes: Any) -> Any:
        vectors = (
            self.times(minutes % DAY_MINUTES // SLOT_MINUTES),
            self.days(day_kinds(minutes, self.holidays, ops)),
        )
        return ops.concatenate(vectors, axis=-1)[:, :, None]

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape, 1, 2 * self.times.output_dim)
