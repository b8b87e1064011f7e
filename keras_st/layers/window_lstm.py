"""An LSTM over every window of a run of frames."""

from typing import Any

import keras
from keras import ops

from keras_st.errors import check_count
from keras_st.layers.base import make_cell, serializable
from keras_st.layers.conv_lstm import lstm_step


@serializable
class WindowLSTM(keras.layers.Layer):
    """The last state of a `keras.layers.LSTM` on each `history` consecutive frames.

    Overlapping windows share frames, so each frame goes through the input kernel once.
    `[batch, history + run - 1, region, feature]` becomes `[batch, run, region, units]`.
    With `cell="gru"` or `"rnn"`, that cell of Keras's reads each window in the plain way.

    Example:
        >>> kst.layers.WindowLSTM(16, history=8)(np.zeros((2, 11, 5, 3))).shape
        TensorShape([2, 4, 5, 16])
    """

    def __init__(self, units: int, history: int, cell: str = "lstm", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("history", history)
        self.history = history
        self.cell = make_cell(cell, units)

    def build(self, shape: Any) -> None:
        self.cell.build((None, shape[-1]))

    def call(self, frames: Any) -> Any:
        batch, _, regions, width = ops.shape(frames)
        units = self.cell.units
        # With time first, each window's frames are one contiguous block of rows.
        rows = ops.reshape(ops.transpose(frames, (1, 0, 2, 3)), (-1, width))
        is_lstm = isinstance(self.cell, keras.layers.LSTMCell)
        if is_lstm:
            kernel, recurrent_kernel, bias = (ops.cast(each, rows.dtype) for each in self.cell.weights)
            rows = ops.matmul(rows, kernel) + bias
        state = memory = None
        for step in range(self.history):
            first, spare = step * batch * regions, (self.history - 1 - step) * batch * regions
            window = rows[first : ops.shape(rows)[0] - spare]
            if is_lstm:
                gates = window if state is None else window + ops.matmul(state, recurrent_kernel)
                state, memory = lstm_step(gates, memory)
            else:
                state, memory = self.cell(window, memory or self.cell.get_initial_state(ops.shape(window)[0]))
        return ops.transpose(ops.reshape(state, (-1, batch, regions, units)), (1, 0, 2, 3))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (shape[0], None, shape[2], self.cell.units)
