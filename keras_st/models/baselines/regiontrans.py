"""RegionTrans: transfer between matched regions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import keras
from keras import layers

from keras_st.errors import check_count
from keras_st.layers.base import Join
from keras_st.layers.conv_lstm import ConvLSTMStack
from keras_st.layers.demand_features import TargetContext
from keras_st.models.baselines.convlstm import last_state
from keras_st.models.baselines.head import count_model

if TYPE_CHECKING:
    from keras_st.tasks.demand.profile import DemandProfile


def regiontrans(
    profile: "DemandProfile", *, lstm_filters: Sequence[int] = (16, 16), kernel_size: int = 3, units: int = 32
) -> keras.Model:
    """ConvLSTMs and the external features give each region a representation (Wang et al., 2018).

    With `source=`, the network is pre-trained there. Each target region is then matched to the source
    region that it correlates with best, and fine-tuning draws its representation towards its match's.
    The published network has `lstm_filters=(32, 32)` and `kernel_size=5`, and may match by check-ins.

    Args:
        profile: The training data's sizes and statistics.
        lstm_filters: The width of each ConvLSTM.
        kernel_size: The side of each kernel.
        units: The width of the representation.
    """
    check_count("units", units)
    inputs = profile.inputs()
    state = last_state(profile, inputs, ConvLSTMStack(lstm_filters, kernel_size))
    context = TargetContext.of(profile)(inputs)
    representation = layers.Dense(units, "relu", name="representation")(Join()([state, context]))
    scores = layers.Dense(len(profile.layout.channels))(representation)
    return count_model("regiontrans", profile, inputs, scores)
