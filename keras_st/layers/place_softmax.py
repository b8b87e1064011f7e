"""Log-probabilities of places, and their loss."""

from typing import TYPE_CHECKING, Any, Self

import keras
from keras import ops

from keras_st.layers.base import serializable
from keras_st.layers.sequences import pick
from keras_st.layers.visit_steps import NEVER, log_km

if TYPE_CHECKING:
    from keras_st.tasks.next_place.profile import VisitProfile

LEAST_WEIGHT = 1e-20


def choice_logits(queries: Any, vectors: Any, offsets: Any) -> Any:
    """`queries[batch, run, d]` against `vectors[choice, d]`, plus `offsets[choice]`, in one product."""
    rows = ops.matmul(ops.reshape(queries, (-1, queries.shape[-1])), ops.transpose(vectors)) + offsets
    return ops.reshape(rows, (*ops.shape(queries)[:2], -1))


@serializable
class PlaceSoftmax(keras.layers.Layer):
    """A dense layer and a log-softmax over the batch's `choices`: a sample in training, or all places.

    Called as `PlaceSoftmax.of(profile)(hidden, inputs["choices"], inputs["offsets"])`, it ends any
    next-place network: `[batch, run, units]` becomes `[batch, run, choice]`.
    """

    def __init__(self, places: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = places

    @classmethod
    def of(cls, profile: "VisitProfile", **kwargs: Any) -> Self:
        return cls(len(profile.schema.places), **kwargs)

    def build(self, hidden_shape: Any) -> None:
        self.kernel = self.add_weight(shape=(self.places + 1, hidden_shape[-1]), name="kernel")
        self.bias = self.add_weight(shape=(self.places + 1,), initializer="zeros", name="bias")

    def call(self, hidden: Any, choices: Any, offsets: Any) -> Any:
        vectors, bias = (ops.take(weight, choices[0], axis=0) for weight in (self.kernel, self.bias))
        return ops.log_softmax(choice_logits(hidden, vectors, bias + offsets[0]))

    def compute_output_spec(self, hidden: Any, choices: Any, offsets: Any) -> Any:
        return keras.KerasTensor((*hidden.shape[:2], choices.shape[1]))


@serializable
class PointerSoftmax(keras.layers.Layer):
    """Mixes attention over the visited places with a softmax over all the others.

    The others' logits fall with distance at a rate that the state sets, and a gate shares the probability
    between the two. It takes `hidden[batch, run, units]`; the attention's `scores` with the `visited` places,
    `allowed` and `here` of `VisitedPlaces`; and the `choices` with their `offsets`, `keys` and `points`,
    all four without a batch axis. It returns `[batch, run, choice]` log-probabilities.
    """

    def __init__(self, places: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = places

    def build(self, shapes: dict[str, Any]) -> None:
        self.bias = self.add_weight(shape=(self.places + 1,), initializer="zeros", name="bias")
        self.confidence = self.add_weight(
            shape=(1,), initializer=keras.initializers.Constant(0.3), name="confidence"
        )
        self.heads = keras.layers.Dense(shapes["keys"][-1] + 2)
        self.heads.build(shapes["hidden"])

    def call(self, inputs: dict[str, Any]) -> Any:
        heads, scores, choices = self.heads(inputs["hidden"]), inputs["scores"], inputs["choices"]
        query, slope, gate = heads[..., :-2], heads[..., -2:-1] - 1, heads[..., -1:]
        any_visited = ops.any(inputs["allowed"], -1, keepdims=True)
        gate = ops.where(
            any_visited, gate + self.confidence * ops.logsumexp(scores, -1, keepdims=True), NEVER
        )

        pointed = _spread(ops.softmax(scores) + LEAST_WEIGHT, inputs["allowed"], inputs["visited"], choices)
        is_visited = pointed > 0
        logits = choice_logits(query, inputs["keys"], ops.take(self.bias, choices) + inputs["offsets"])
        logits += slope * log_km(inputs["here"][:, :, None], inputs["points"], 0.1)
        others = ops.log_softmax(ops.where(is_visited, NEVER, logits)) - ops.softplus(gate)
        return ops.where(is_visited, ops.log(pointed + LEAST_WEIGHT) - ops.softplus(-gate), others)

    def compute_output_spec(self, inputs: dict[str, Any]) -> Any:
        return keras.KerasTensor((*inputs["hidden"].shape[:2], None))


@serializable
class ChoiceLoss(keras.losses.Loss):
    """Minus the log-probability that the model gave the true choice."""

    def call(self, targets: Any, log_probabilities: Any) -> Any:
        rows = ops.reshape(log_probabilities, (-1, ops.shape(log_probabilities)[-1]))
        chosen = pick(rows, ops.reshape(ops.cast(targets, "int32"), (-1,)))
        return -ops.reshape(chosen, ops.shape(log_probabilities)[:2])


def _spread(weights: Any, allowed: Any, visited: Any, choices: Any) -> Any:
    """`weights[batch, run, candidate]` in the columns of their places among the ascending `choices`."""
    (batch, run), count = ops.shape(weights)[:2], ops.shape(choices)[0]
    columns = ops.reshape(ops.searchsorted(choices, ops.reshape(visited, (-1,))), ops.shape(visited))
    columns = ops.minimum(ops.cast(columns, "int32"), count - 1)
    kept = allowed & ops.equal(ops.take(choices, columns), visited)[:, None]
    cells = ops.reshape(ops.arange(batch * run, dtype="int32") * count, (batch, run, 1)) + columns[:, None]
    flat = ops.reshape(weights * ops.cast(kept, weights.dtype), (-1,))
    return ops.reshape(
        ops.segment_sum(flat, ops.reshape(cells, (-1,)), batch * run * count), (batch, run, count)
    )
