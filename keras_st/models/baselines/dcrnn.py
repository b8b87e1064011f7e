"""DCRNN: a GRU that diffuses over the graph of nearby regions."""

from typing import TYPE_CHECKING

import keras
from keras import layers

from keras_st.errors import check_count
from keras_st.layers.base import Join
from keras_st.layers.demand_features import TargetContext
from keras_st.layers.diffusion import DiffusionGRU
from keras_st.layers.scaled_lags import ScaledLags
from keras_st.models.baselines.head import count_model

if TYPE_CHECKING:
    from keras_st.tasks.demand.profile import DemandProfile


def dcrnn(profile: "DemandProfile", *, units: int = 16, depth: int = 1, hops: int = 2) -> keras.Model:
    """The diffusion convolutional recurrent network of Li et al. (ICLR 2018).

    The publication forecasts road speeds with `units=64, depth=2`. Here the graph joins each region
    to its eight nearest and is walked one way, as distance has no direction. One step needs no
    recurrent decoder: a dense layer reads the last state with the target's calendar and weather.
    It ends in a softplus and trains with `CountLoss`.

    Args:
        profile: The training data's sizes and statistics.
        units: The width of each recurrent layer.
        depth: How many recurrent layers there are.
        hops: The steps of diffusion in each gate.
    """
    check_count("depth", depth)
    inputs = profile.inputs()
    states = ScaledLags.of(profile)(inputs)
    for _ in range(depth):
        states = DiffusionGRU.of(profile.layout, units=units, hops=hops)(states)
    hidden = layers.Dense(4 * units, "relu")(Join()([states[:, :, -1], TargetContext.of(profile)(inputs)]))
    return count_model("dcrnn", profile, inputs, layers.Dense(len(profile.layout.channels))(hidden))
