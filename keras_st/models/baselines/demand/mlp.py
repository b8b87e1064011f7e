"""A multilayer perceptron, shared by all regions."""

from collections.abc import Sequence

import keras
from keras import layers

from keras_st.errors import check_widths
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.demand_losses import demand_loss
from keras_st.models.baselines.demand.flat_features import flat_features
from keras_st.models.baselines.demand.head import count_model


def mlp(
    profile: DemandProfile, *, units: Sequence[int] = (128, 128, 64, 64), loss: str = "count"
) -> keras.Model:
    """The MLP of DMVST-Net's comparison, on the features of `dmvst` under the same preset.

    Args:
        profile: The training data's sizes and statistics.
        units: The widths of the hidden layers.
        loss: `"count"`, or `"relative"` for DMVST-Net's published loss.
    """
    check_widths("units", units)
    inputs = profile.inputs()
    hidden = flat_features(profile, inputs)
    for width in units:
        hidden = layers.Dense(width, "relu")(hidden)
    scores = layers.Dense(len(profile.layout.channels))(hidden)
    model = count_model("mlp", profile, inputs, scores, bounded=not profile.window.typical)
    model.compile(loss=demand_loss(loss, profile))
    return model
