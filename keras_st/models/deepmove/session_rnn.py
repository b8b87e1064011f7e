"""Recurrent layers over visits."""

from typing import Any

import keras
from keras import ops

from keras_st.layers.base import make_cell, serializable
from keras_st.layers.sequences import shifted


class _RestartingCell(keras.layers.Layer):
    """A cell whose last input is 1 to keep its state and 0 to start again.

    A GRU takes its inputs `projected`: one product for all the steps is faster than one for each.
    """

    def __init__(self, cell: keras.Layer) -> None:
        super().__init__()
        self.cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size

    def build(self, shape: Any) -> None:
        self.cell.build((shape[0], shape[-1] - 1))

    def projected(self, steps: Any) -> Any:
        if not isinstance(self.cell, keras.layers.GRUCell):
            return steps
        kernel, bias = (ops.cast(weight, steps.dtype) for weight in (self.cell.kernel, self.cell.bias))
        rows = ops.reshape(steps, (-1, steps.shape[-1])) @ kernel + bias[0]
        return ops.reshape(rows, (*ops.shape(steps)[:2], kernel.shape[1]))

    def call(self, step: Any, states: Any) -> Any:
        step, goes_on = ops.split(step, [step.shape[1] - 1], 1)
        states = [state * goes_on for state in keras.tree.flatten(states)]
        if not isinstance(self.cell, keras.layers.GRUCell):
            return self.cell(step, states)
        kernel, bias = (
            ops.cast(weight, step.dtype) for weight in (self.cell.recurrent_kernel, self.cell.bias)
        )
        given, recalled = ops.split(step, 3, 1), ops.split(states[0] @ kernel + bias[1], 3, 1)
        update, reset = (ops.sigmoid(given[gate] + recalled[gate]) for gate in range(2))
        state = update * states[0] + (1 - update) * ops.tanh(given[2] + reset * recalled[2])
        return state, [state]


@serializable
class SessionRNN(keras.layers.Layer):
    """The state after each of `steps[batch, visit, feature]`. Given `sessions`, each starts from zero.

    Args:
        units: The width of the state.
        cell: `"gru"`, `"lstm"` or `"rnn"`.
    """

    def __init__(self, units: int, cell: str = "gru", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.rnn = keras.layers.RNN(_RestartingCell(make_cell(cell, units)), return_sequences=True)

    def build(self, steps_shape: Any) -> None:
        self.rnn.build((None, None, steps_shape[-1] + 1))

    def call(self, steps: Any, sessions: Any = None) -> Any:
        goes_on = ops.ones_like(steps[..., 0]) if sessions is None else ops.equal(sessions, shifted(sessions))
        steps = self.rnn.cell.projected(steps)
        return self.rnn(ops.concatenate([steps, ops.cast(goes_on, steps.dtype)[..., None]], -1))

    def compute_output_spec(self, steps: Any, sessions: Any = None) -> Any:
        return keras.KerasTensor((*steps.shape[:2], self.units))


@serializable
class RecentRNN(keras.layers.Layer):
    """The last state over each target's few latest visits, `[batch, run, step, feature]`."""

    def __init__(self, units: int, cell: str = "gru", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cell = make_cell(cell, units)

    def build(self, shape: Any) -> None:
        self.cell.build((None, shape[-1]))

    def call(self, steps: Any) -> Any:
        rows = ops.reshape(steps, (-1, *steps.shape[2:]))
        states = self.cell.get_initial_state(ops.shape(rows)[0])
        for step in ops.unstack(rows, axis=1):
            output, states = self.cell(step, states)
        return ops.reshape(output, (*ops.shape(steps)[:2], self.cell.units))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:2], self.cell.units)
