"""Looking things up along axis 1 of `[batch, position, ...]`: a user's visits, a route's links."""

from typing import Any

import keras
from keras import ops

from keras_st.layers.base import Rearranging, serializable


def pick(values: Any, at: Any) -> Any:
    """`values[batch, position, ...]` at each row's own positions `at[batch, ...]`; -1 reads as 0."""
    batch, length, *rest = ops.shape(values)
    starts = ops.reshape(ops.arange(batch, dtype="int32") * length, (-1,) + (1,) * (len(at.shape) - 1))
    return ops.take(ops.reshape(values, (-1, *rest)), ops.cast(ops.maximum(at, 0), "int32") + starts, axis=0)


def positions(sequences: Any) -> Any:
    return ops.arange(ops.shape(sequences)[1], dtype="int32")


def shifted(values: Any, steps: int = 1) -> Any:
    """What came `steps` positions before each, or after if negative; zero past the ends."""
    padding = [(0, 0), (max(steps, 0), max(-steps, 0)), *[(0, 0)] * (len(values.shape) - 2)]
    padded = ops.pad(values, padding)
    return padded[:, :-steps] if steps > 0 else padded[:, -steps:]


@serializable
class Pick(Rearranging):
    """`pick` as a layer. With `lookback`, a further axis holds that many positions up to each.

    Example:
        >>> kst.layers.Pick()(np.array([[[10], [20], [30]]]), np.array([[2, 0]])).numpy().tolist()
        [[[30], [10]]]
    """

    def __init__(self, lookback: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lookback = lookback

    def call(self, values: Any, at: Any) -> Any:
        if self.lookback:
            at = at[..., None] + ops.arange(1 - self.lookback, 1, dtype="int32")
        return pick(values, at)

    def compute_output_spec(self, values: Any, at: Any) -> Any:
        steps = (self.lookback,) if self.lookback else ()
        return keras.KerasTensor((*at.shape, *steps, *values.shape[2:]), values.dtype)
