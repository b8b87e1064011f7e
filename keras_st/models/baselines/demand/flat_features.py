"""One row of features per target and region, as layers for the MLP. `RowMaker` makes the same with NumPy."""

from typing import Any

import keras
from keras import ops

from keras_st.errors import check_count
from keras_st.inputs.demand.features import FULL_FRAMES
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.inputs.tensors import latest_frames
from keras_st.layers.base import Join, serializable
from keras_st.layers.demand_features import PaperFeatures, SeasonalFeatures, TargetContext
from keras_st.models.baselines.demand.diffusion import NeighbourMean


@serializable
class LatestFrames(keras.layers.Layer):
    """The last `count` frames before each target, side by side and latest first.

    `[batch, history + run - 1, region, feature]` becomes `[batch, run, region, count * feature]`.
    """

    def __init__(self, history: int, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("history", history)
        self.history = history
        self.count = min(count, history)

    def call(self, frames: Any) -> Any:
        return latest_frames(frames, self.history, self.count, ops)

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (shape[0], None, shape[2], self.count * shape[3])


def flat_features(profile: DemandProfile, inputs: dict[str, Any]) -> Any:
    """`[batch, run, region, feature]`: what DMVST-Net reads under the same options, without its layers."""
    history = profile.window.history
    if profile.window.typical:
        maps, steps, targets = SeasonalFeatures.of(profile)(inputs)
        latest = LatestFrames(history, FULL_FRAMES)(Join()([steps, NeighbourMean.of(profile.layout)(maps)]))
        parts = [targets, latest]
    else:
        maps, _, targets = PaperFeatures.of(profile)(inputs)
        parts = [targets]
    return Join()([*parts, LatestFrames(history, history)(maps), TargetContext.of(profile)(inputs)])
