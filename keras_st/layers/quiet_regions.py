"""A whole map's forecast from a network that knows only its busy regions."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_st.layers.base import FullPrecision, Rearranging, Table, serializable

# A quiet region follows its own last few counts where their mean is above this.
AWAKE = 0.5
LATEST = 4


@serializable
class QuietRegions(FullPrecision):
    """The busy regions' `forecast` and the whole map's `counts`, to a forecast for the whole map.

    Each quiet region gets its usual share of the busy regions' total, so it follows the hour and the
    weather. One that wakes up, as a stadium does, adds what its latest counts have above `AWAKE`.

    Args:
        shape: The whole map's regions and channels.
        busy: Where in it each region of `forecast` is.
        history: How many of the lags in `counts` are the latest steps.
    """

    def __init__(self, shape: Sequence[int], busy: Sequence[int], history: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.latest = min(history, LATEST)
        self.is_busy = np.isin(np.arange(shape[0]), busy)[:, None]
        self.places = np.zeros(shape[0], np.int32)
        self.places[list(busy)] = np.arange(len(busy))
        self.shares = Table(tuple(shape))
        self.built = True

    @classmethod
    def of(cls, mean: np.ndarray, busy: np.ndarray, history: int) -> Self:
        """`mean[region, channel]` is the whole map's mean demand."""
        layer = cls(mean.shape, busy.tolist(), history, name="forecast")
        layer.shares.values.assign(mean / np.maximum(mean[busy].sum(0), 1e-6))
        return layer

    def call(self, forecast: Any, counts: Any) -> Any:
        quiet = self.shares.values * ops.sum(forecast, axis=2, keepdims=True)
        if self.latest:
            quiet += ops.relu(ops.mean(counts[:, :, -self.latest :], axis=2) - AWAKE)
        return ops.where(self.is_busy, ops.take(forecast, self.places, axis=2), quiet)

    def compute_output_shape(self, forecast_shape: Any, counts_shape: Any) -> tuple[Any, ...]:
        return (*forecast_shape[:2], *counts_shape[3:])


@serializable
class TakeRegions(Rearranging):
    """The regions at `places` of an optional input `[batch, frame, region, ...]`."""

    def __init__(self, places: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = np.array(places, np.int32)

    def call(self, frames: Any) -> Any:
        return None if frames is None else ops.take(frames, self.places, axis=2)

    def compute_output_spec(self, frames: Any) -> Any:
        return keras.KerasTensor((*frames.shape[:2], len(self.places), *frames.shape[3:]))
