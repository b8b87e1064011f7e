"""The default preset's output: attention's weights as the probabilities of places."""

from typing import Any

import keras
from keras import ops

from keras_st.layers.base import FullPrecision, serializable
from keras_st.layers.place_softmax import choice_logits
from keras_st.layers.visit_steps import NEVER, log_km

MIN_WEIGHT = 1e-20


@serializable
class PointerSoftmax(FullPrecision):
    """Mixes attention over the visited places with a softmax over all the others.

    The others' logits fall with distance at a rate that the state sets, and a gate shares the probability
    between the two. It takes `hidden[batch, run, units]`; the attention's `scores` with the `visited` places,
    `allowed` and `here` of `VisitedPlaces`; and the `choices` with their `offsets`, `keys` and `points`,
    all four without a batch axis. Any `prior[batch, run, choice]` is added to the others' logits. It returns
    `[batch, run, choice]` log-probabilities.
    """

    def __init__(self, places: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = places

    def build(self, shapes: dict[str, Any]) -> None:
        self.bias = self.add_weight(shape=(self.places + 1,), initializer="zeros", name="bias")
        self.confidence = self.add_weight(
            shape=(1,), initializer=keras.initializers.Constant(0.3), name="confidence"
        )
        self.heads = keras.layers.Dense(shapes["keys"][-1] + 2, dtype="float32")
        self.heads.build(shapes["hidden"])

    def call(self, inputs: dict[str, Any]) -> Any:
        heads, scores, choices = self.heads(inputs["hidden"]), inputs["scores"], inputs["choices"]
        query, slope, gate = heads[..., :-2], heads[..., -2:-1] - 1, heads[..., -1:]
        any_visited = ops.any(inputs["allowed"], -1, keepdims=True)
        gate = ops.where(
            any_visited, gate + self.confidence * ops.logsumexp(scores, -1, keepdims=True), NEVER
        )

        pointed = _spread(ops.softmax(scores) + MIN_WEIGHT, inputs["allowed"], inputs["visited"], choices)
        is_visited = pointed > 0
        logits = choice_logits(query, inputs["keys"], ops.take(self.bias, choices) + inputs["offsets"])
        logits += slope * log_km(inputs["here"][:, :, None], inputs["points"], 0.1)
        if "prior" in inputs:
            logits += inputs["prior"]
        others = ops.log_softmax(ops.where(is_visited, NEVER, logits)) - ops.softplus(gate)
        return ops.where(is_visited, ops.log(pointed + MIN_WEIGHT) - ops.softplus(-gate), others)

    def compute_output_spec(self, inputs: dict[str, Any]) -> Any:
        return keras.KerasTensor((*inputs["hidden"].shape[:2], None))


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
