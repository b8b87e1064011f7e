"""Log-probabilities of places, and their loss."""

from typing import Any, Self

import keras
from keras import ops

from keras_st.inputs.next_place.profile import VisitProfile
from keras_st.layers.base import FullPrecision, serializable
from keras_st.layers.sequences import pick


def choice_logits(queries: Any, vectors: Any, offsets: Any) -> Any:
    """`queries[batch, run, d]` against `vectors[choice, d]`, plus `offsets[choice]`, in one product."""
    rows = ops.matmul(ops.reshape(queries, (-1, queries.shape[-1])), ops.transpose(vectors)) + offsets
    return ops.reshape(rows, (*ops.shape(queries)[:2], -1))


def _of_batch(choices: Any, offsets: Any, places: int) -> tuple[Any, Any]:
    choices = ops.arange(1, places + 1, dtype="int32") if choices is None else choices[0]
    return choices, ops.zeros_like(choices, "float32") if offsets is None else offsets[0]


@serializable
class Choices(FullPrecision):
    """The inputs `choices` and `offsets` without their batch axis. Where they are left out, all `places`."""

    def __init__(self, places: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = places

    def call(self, choices: Any, offsets: Any) -> tuple[Any, Any]:
        return _of_batch(choices, offsets, self.places)

    def compute_output_spec(self, choices: Any, offsets: Any) -> Any:
        return keras.KerasTensor((None,), "int32"), keras.KerasTensor((None,))


@serializable
class PlaceSoftmax(FullPrecision):
    """A dense layer and a log-softmax over the batch's `choices`: a sample in training, or all places.

    Called as `PlaceSoftmax.of(profile)(hidden, inputs["choices"], inputs["offsets"])`, it ends any
    next-place network: `[batch, run, units]` becomes `[batch, run, choice]`.

    Example:
        >>> tuple(kst.layers.PlaceSoftmax(places=50)(np.zeros((2, 7, 16)), None, None).shape)
        (2, 7, 50)
    """

    def __init__(self, places: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = places

    @classmethod
    def of(cls, profile: VisitProfile, **kwargs: Any) -> Self:
        return cls(len(profile.schema.places), **kwargs)

    def build(self, hidden_shape: Any) -> None:
        self.kernel = self.add_weight(shape=(self.places + 1, hidden_shape[-1]), name="kernel")
        self.bias = self.add_weight(shape=(self.places + 1,), initializer="zeros", name="bias")

    def call(self, hidden: Any, choices: Any, offsets: Any) -> Any:
        choices, offsets = _of_batch(choices, offsets, self.places)
        vectors, bias = (ops.take(weight, choices, axis=0) for weight in (self.kernel, self.bias))
        return ops.log_softmax(choice_logits(hidden, vectors, bias + offsets))

    def compute_output_spec(self, hidden: Any, choices: Any, offsets: Any) -> Any:
        return keras.KerasTensor((*hidden.shape[:2], choices.shape[1]))


@serializable
class ChoiceLoss(keras.losses.Loss):
    """Minus the log-probability that the model gave the true choice."""

    def call(self, targets: Any, log_probabilities: Any) -> Any:
        rows = ops.reshape(log_probabilities, (-1, ops.shape(log_probabilities)[-1]))
        chosen = pick(rows, ops.reshape(ops.cast(targets, "int32"), (-1,)))
        return -ops.reshape(chosen, ops.shape(log_probabilities)[:2])
