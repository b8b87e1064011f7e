"""The ConvLSTM baseline."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from keras_st.errors import check_count
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.conv_lstm import ConvLSTMStack
from keras_st.layers.raster import FromRaster, ToRaster
from keras_st.models.baselines.demand.head import count_model
from keras_st.models.baselines.demand.scaled_lags import ScaledLags


def convlstm(
    profile: DemandProfile, *, lstm_filters: Sequence[int] = (16, 16), kernel_size: int = 3
) -> keras.Model:
    """Stacked convolutional LSTMs over the recent maps (Shi et al., NeurIPS 2015).

    The usual benchmark has three layers of 32, batch normalisation and a last ConvLSTM as its output.
    This one is sized for a CPU and ends in a 1x1 convolution and a softplus, which cannot die on empty maps.

    Args:
        profile: The training data's sizes and statistics.
        lstm_filters: The width of each layer.
        kernel_size: The side of each kernel.
    """
    inputs = profile.inputs()
    state = last_state(profile, inputs, ConvLSTMStack(lstm_filters, kernel_size))
    return count_model("convlstm", profile, inputs, layers.Dense(len(profile.layout.channels))(state))


def last_state(profile: DemandProfile, inputs: dict[str, Any], stack: ConvLSTMStack) -> Any:
    """`stack`'s state `[batch, run, region, feature]` after the recent frames."""
    layout, history, lags = profile.layout, profile.window.history, ScaledLags.of(profile)(inputs)
    check_count("history", history)
    images = ToRaster.of(layout)(ops.reshape(lags, (-1, *lags.shape[2:]))[:, -history:])
    states = stack(ops.reshape(images, (-1, history, *images.shape[1:])))
    return FromRaster.of(layout)([states[:, -1], lags])
