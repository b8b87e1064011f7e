"""Recurrent layers over visits."""

from typing import Any

import keras
from keras import ops

from keras_st.layers.base import make_cell, serializable
from keras_st.layers.sequences import shifted


class _RestartingCell(keras.layers.Layer):
    """A cell whose last input is 1 to keep its state and 0 to start again."""

    def __init__(self, cell: keras.Layer) -> None:
        super().__init__()
        self.cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size

    def build(self, shape: Any) -> None:
        self.cell.build((shape[0], shape[-1] - 1))

    def call(self, step: Any, states: Any) -> Any:
        return self.cell(step[:, :-1], [state * step[:, -1:] for state in keras.tree.flatten(states)])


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
