"""What all of the package's layers share.

Constructors take plain numbers, text and lists, which Keras records as the config by itself.
A classmethod `of(profile)` sizes a layer to the training data and fills its tables.
"""

import inspect
from typing import Any, Self

import keras
import numpy as np

from keras_st.errors import check_choice, check_count
from keras_st.inputs.tensors import broadcast_concat

MAX_DROPOUT = 0.95
# TensorFlow keeps int32 variables on the host, where XLA on a GPU cannot read them. JAX has no int64.
STORED_AS = {"int32": "int64"} if keras.backend.backend() == "tensorflow" else {}

CELLS = {"gru": keras.layers.GRUCell, "lstm": keras.layers.LSTMCell, "rnn": keras.layers.SimpleRNNCell}
serializable = keras.saving.register_keras_serializable("keras_st")


def make_cell(cell: str, units: int) -> keras.Layer:
    check_choice("cell", cell, CELLS)
    check_count("units", units)
    return CELLS[cell](units)


class FullPrecision(keras.layers.Layer):
    """Stays in float32 under mixed precision. Raw counts and seconds, and long sums, need that."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)


class Rearranging(keras.layers.Layer):
    """Only moves values, so it leaves them in whichever precision they come."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False} | kwargs)


class Loss(keras.losses.Loss):
    """A loss whose config is its constructor's arguments, which it keeps under their own names."""

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters.keys() - {"kwargs"}
        return super().get_config() | {name: getattr(self, name) for name in sorted(names)}


@serializable
class Table(FullPrecision):
    """Fitted values, stored as a non-trainable weight. Called on indices, it gives their rows.

    Example:
        >>> kst.layers.Table.of(np.array([10.0, 20.0]))(np.array([1, 1, 0])).numpy().tolist()
        [20.0, 20.0, 10.0]
    """

    def __init__(self, shape: tuple[int, ...], value_dtype: str = "float32", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.values = self.add_weight(
            shape=tuple(shape),
            initializer="zeros",
            dtype=STORED_AS.get(value_dtype, value_dtype),
            trainable=False,
            autocast=False,
            name="values",
        )
        self.value_dtype, self.built = value_dtype, True

    @classmethod
    def of(cls, values: np.ndarray, **kwargs: Any) -> Self:
        table = cls(values.shape, "float32" if values.dtype.kind == "f" else "int32", **kwargs)
        table.values.assign(values)
        return table

    def call(self, indices: Any) -> Any:
        return keras.ops.cast(keras.ops.take(self.values, indices, axis=0), self.value_dtype)

    def warm_start_from(self, old: Self, same_city: bool) -> None:
        """Keep the values fitted to the new data."""


@serializable
class Join(keras.layers.Layer):
    """Joins per-region, per-step and per-target features alike, broadcasting the others to the first.

    Example:
        >>> kst.layers.Join()([keras.Input((5, 3)), keras.Input((1, 2))]).shape
        (None, 5, 5)
    """

    def call(self, parts: list[Any]) -> Any:
        return broadcast_concat(parts, keras.ops)

    def compute_output_shape(self, shapes: list[Any]) -> tuple[Any, ...]:
        return (*shapes[0][:-1], sum(shape[-1] for shape in shapes))
