"""RegionTrans's penalty."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.layers.base import Table, serializable
from keras_st.layers.source_attention import step_of_week


@serializable
class MatchPenalty(keras.layers.Layer):
    """Passes `forecast` through and, in training, adds the mean of `weight · (representation - match)²`.

    Args:
        shape: That of the matches' representations, `[step from Monday, region, feature]`.
        step_minutes: The length of a step.
    """

    def __init__(self, shape: Sequence[int], step_minutes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step_minutes = step_minutes
        self.matches = Table(tuple(shape))
        self.pull = Table(tuple(shape[:2]))
        self.built = True

    @classmethod
    def of(cls, matches: np.ndarray, weights: np.ndarray, step_minutes: int) -> Self:
        layer = cls(matches.shape, step_minutes)
        layer.matches.values.assign(matches)
        layer.pull.values.assign(weights)
        return layer

    def call(self, forecast: Any, representation: Any, minute: Any, training: bool | None = None) -> Any:
        if training:
            slots = step_of_week(minute, self.step_minutes)
            self.add_loss(
                ops.mean(self.pull(slots)[..., None] * ops.square(representation - self.matches(slots)))
            )
        return forecast

    def compute_output_spec(self, forecast: Any, *_: Any, **__: Any) -> Any:
        return keras.KerasTensor(forecast.shape)
