"""The layers of CTLE's two pre-training objectives."""

from typing import Any

import keras
from keras import ops

from keras_st.layers.base import FullPrecision, serializable
from keras_st.layers.place_softmax import choice_logits
from keras_st.layers.sequences import positions


@serializable
class StopGradient(keras.layers.Layer):
    """Passes values on, and no gradient back."""

    def call(self, values: Any) -> Any:
        return ops.stop_gradient(values)


@serializable
class MaskVisits(keras.layers.Layer):
    """`places[batch, visit]`, with the mask token 0 at the positions `at[batch, hidden]`."""

    def call(self, places: Any, at: Any) -> Any:
        return ops.where(ops.any(ops.equal(at[..., None], positions(places)), 1), 0, places)

    def compute_output_spec(self, places: Any, at: Any) -> Any:
        return keras.KerasTensor(places.shape, places.dtype)


@serializable
class TiedSoftmax(FullPrecision):
    """Log-probabilities `[batch, hidden, choice]` of places, from visits' vectors and the places' own."""

    def call(self, vectors: Any, table: Any, offsets: Any) -> Any:
        return ops.log_softmax(choice_logits(vectors, table, offsets))

    def compute_output_spec(self, vectors: Any, table: Any, offsets: Any) -> Any:
        return keras.KerasTensor((*vectors.shape[:2], None))
