"""CTLE's encoding of when a visit happened, and the usual encoding of its position."""

from typing import Any

import numpy as np
from keras import ops

from keras_st.data.clock import DAY_MINUTES
from keras_st.layers.base import FullPrecision, serializable
from keras_st.layers.sequences import positions, shifted


@serializable
class TemporalEncoding(FullPrecision):
    """Minutes `[...]` to `[..., width]`: cos(ω·t + b) / √width, with t the minutes since local midnight.

    The frequencies ω start in geometric steps from `fastest` to `slowest` radians a minute; the defaults
    are those of the authors' code. Each is learnt as a multiple of its start, so that one learning rate
    suits all nine orders of magnitude.

    Example:
        >>> kst.layers.TemporalEncoding(16)(keras.Input((None,), dtype="int32")).shape
        (None, None, 16)
    """

    def __init__(self, width: int, fastest: float = 60.0, slowest: float = 6e-8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.starts = tuple(np.geomspace(fastest, slowest, width).tolist())
        self.stretch = self.add_weight(shape=(width,), initializer="ones", name="stretch")
        self.phase = self.add_weight(shape=(width,), initializer="zeros", name="phase")
        self.built = True

    def call(self, minutes: Any) -> Any:
        clock = ops.cast(minutes % DAY_MINUTES, "float32")[..., None]
        frequencies = self.stretch * ops.convert_to_tensor(self.starts, "float32")
        return ops.cos(clock * frequencies + self.phase) * self.width**-0.5

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape, self.width)


def position_in_session(sessions: Any) -> Any:
    """From 0, for session numbers `[batch, visit]`."""
    steps = positions(sessions)
    opens = ops.where(ops.equal(sessions, shifted(sessions)), 0, steps)
    return steps - ops.max(ops.where(steps[:, None] >= steps, opens[:, None], 0), -1)


def position_encoding(position: Any, width: int) -> Any:
    """The fixed sines and cosines of Vaswani et al. (2017)."""
    pair, is_cosine = np.divmod(np.arange(width), 2)
    rates, phases = (
        ops.convert_to_tensor(v, "float32") for v in (1e4 ** (-2 * pair / width), is_cosine * np.pi / 2)
    )
    return ops.sin(ops.cast(position, "float32")[..., None] * rates + phases)
