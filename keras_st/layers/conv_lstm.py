"""Stacked convolutional LSTMs."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_st.errors import InputError, check_count, check_widths
from keras_st.layers.base import serializable


@serializable
class ConvLSTMStack(keras.layers.Layer):
    """`[batch, frame, row, col, feature]` to the last layer's state after each frame.

    It has the weights and outputs of `keras.layers.ConvLSTM2D(padding="same", return_sequences=True)`
    layers in a row, and is faster: one convolution of the frame and the state gives all four gates,
    and the first frame skips its zero state. The number of frames must be static.

    Args:
        filters: The width of each layer.
        kernel_size: The side of each kernel.
        keep_scale: Start with input kernels large enough that small inputs reach the last layer at about
            their size. With Keras's, each layer shrinks them several times, and a deep stack learns slowly.

    Example:
        >>> kst.layers.ConvLSTMStack([8, 4])(keras.Input((6, 10, 10, 2))).shape
        (None, 6, 10, 10, 4)
    """

    def __init__(
        self, filters: Sequence[int], kernel_size: int = 3, keep_scale: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_widths("lstm_filters", filters, least=1)
        check_count("kernel_size", kernel_size)
        self.filters = tuple(filters)
        self.kernel_size = kernel_size
        self.keep_scale = keep_scale

    def build(self, shape: Any) -> None:
        if len(shape) != 5 or shape[1] is None:
            raise InputError(
                f"ConvLSTMStack takes [batch, frame, row, col, feature] of a fixed length, not {shape}."
            )
        side = (self.kernel_size, self.kernel_size)
        # The input and output gates start half open, so a state has a sixteenth of its candidate's variance.
        start = keras.initializers.VarianceScaling(16.0) if self.keep_scale else "glorot_uniform"
        self.kernels, self.recurrent_kernels, self.biases = [], [], []
        for width, units in zip((shape[-1], *self.filters), self.filters, strict=False):
            self.kernels.append(self.add_weight((*side, width, 4 * units), start))
            self.recurrent_kernels.append(self.add_weight((*side, units, 4 * units), "orthogonal"))
            self.biases.append(self.add_weight((4 * units,), _open_forget_gate))

    def call(self, frames: Any) -> Any:
        states = ops.unstack(frames, frames.shape[1], axis=1)
        for kernel, recurrent_kernel, bias in zip(
            self.kernels, self.recurrent_kernels, self.biases, strict=True
        ):
            (first, *later), joint = states, ops.concatenate([kernel, recurrent_kernel], axis=2)
            state, memory = lstm_step(ops.conv(first, kernel, padding="same") + bias, None)
            states = [state]
            for frame in later:
                gates = ops.conv(ops.concatenate([frame, state], axis=-1), joint, padding="same") + bias
                state, memory = lstm_step(gates, memory)
                states.append(state)
        return ops.stack(states, axis=1)

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:-1], self.filters[-1])


def lstm_step(gates: Any, memory: Any) -> tuple[Any, Any]:
    """The next state and memory, from gates in Keras' order. `memory` is None at the first step."""
    input_gate, forget_gate, candidate, output_gate = ops.split(gates, 4, axis=-1)
    added = ops.sigmoid(input_gate) * ops.tanh(candidate)
    memory = added if memory is None else added + ops.sigmoid(forget_gate) * memory
    return ops.sigmoid(output_gate) * ops.tanh(memory), memory


def _open_forget_gate(shape: Any, dtype: Any = None) -> Any:
    return ops.convert_to_tensor(np.repeat([0.0, 1.0, 0.0, 0.0], shape[0] // 4), dtype)
