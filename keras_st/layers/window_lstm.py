"""An LSTM over every window of a run of frames."""

from typing import Any

import keras
from keras import ops

from keras_st.errors import check_count
from keras_st.layers.base import serializable
from keras_st.layers.conv_lstm import lstm_step


def shared_frames(lagged: Any, length: int) -> Any:
    """The distinct frames among the last `length` lags of `[batch, run, lag, ...]`, oldest first."""
    return ops.concatenate([lagged[:, 0, -length:-1], lagged[:, :, -1]], axis=1)


@serializable
class WindowLSTM(keras.layers.Layer):
    """The last state of a `keras.layers.LSTM` on each `history` consecutive frames.

    Overlapping windows share frames, so each frame goes through the input kernel once.
    `[batch, history + run - 1, region, feature]` becomes `[batch, run, region, units]`.
    """

    def __init__(self, units: int, history: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("history", history)
        self.history = history
        self.cell = keras.layers.LSTMCell(units)

    def build(self, shape: Any) -> None:
        self.cell.build((None, shape[-1]))

    def call(self, frames: Any) -> Any:
        batch, _, regions, width = ops.shape(frames)
        units = self.cell.units
        # With time first, each window's frames are one contiguous block of rows.
        rows = ops.reshape(ops.transpose(frames, (1, 0, 2, 3)), (-1, width))
        projected = ops.matmul(rows, self.cell.kernel) + self.cell.bias
        state = memory = None
        for step in range(self.history):
            first, spare = step * batch * regions, (self.history - 1 - step) * batch * regions
            gates = projected[first : ops.shape(projected)[0] - spare]
            if state is not None:
                gates = gates + ops.matmul(state, self.cell.recurrent_kernel)
            state, memory = lstm_step(gates, memory)
        return ops.transpose(ops.reshape(state, (-1, batch, regions, units)), (1, 0, 2, 3))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (shape[0], None, shape[2], self.cell.units)
