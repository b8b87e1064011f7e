"""DeepMove's attention over a user's history."""

import math
from typing import Any

import keras
from keras import ops

from keras_st.errors import InputError, check_choice
from keras_st.layers.base import FullPrecision, serializable
from keras_st.layers.visit_steps import NEVER


@serializable
class HistoricalAttention(FullPrecision):
    """Attention from `queries[batch, run, d]` or `[batch, d]` to `candidates[batch, candidate, d]`.

    It returns the context, shaped as the queries, and the scores `[batch, run, candidate]`, whose softmax
    is the weights. `allowed` masks the candidates, for all of a row's queries (`[batch, candidate]`) or
    for each (`[batch, run, candidate]`); a Keras mask on the candidates does so too. A query with no
    candidate gets a context of zero. `prior` is added to the scores.

    Args:
        score: For a query h and a candidate s: `"dot"`, h·s; `"scaled"`, h·s/√d; `"general"`, h·(Ws + b);
            `"tanh"`, tanh(h·Ws), as in the paper; or `"concat"`, v·(W[h; s] + b), as in its code. That last
            is linear, so the query cancels in the softmax and only the candidate's part is computed.

    Example:
        >>> state, history = keras.Input((16,)), keras.Input((None, 16))
        >>> context, scores = kst.layers.HistoricalAttention("scaled")(state, history)
        >>> context.shape
        (None, 16)
    """

    def __init__(self, score: str = "dot", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("score", score, ("dot", "scaled", "general", "tanh", "concat"))
        self.score = score

    def build(self, queries_shape: Any, candidates_shape: Any) -> None:
        if self.score in ("dot", "scaled") and queries_shape[-1] != candidates_shape[-1]:
            raise InputError(
                f"score={self.score!r} needs queries and candidates of one width, not "
                f"{queries_shape[-1]} and {candidates_shape[-1]}. Use score='general'."
            )
        self.project = keras.layers.Identity(dtype="float32")
        if self.score not in ("dot", "scaled"):
            units = 1 if self.score == "concat" else queries_shape[-1]
            self.project = keras.layers.Dense(units, use_bias=self.score == "general", dtype="float32")
        self.project.build(candidates_shape)

    def call(
        self,
        queries: Any,
        candidates: Any,
        allowed: Any = None,
        prior: Any = None,
        candidates_mask: Any = None,
    ) -> tuple[Any, Any]:
        single = len(queries.shape) == 2
        queries, keys = _by_query(queries), ops.transpose(self.project(candidates), (0, 2, 1))
        scores = (
            keys + ops.zeros_like(queries[..., :1]) if self.score == "concat" else ops.matmul(queries, keys)
        )
        if self.score == "scaled":
            scores *= queries.shape[-1] ** -0.5
        elif self.score == "tanh":
            scores = ops.tanh(scores)
        if prior is not None:
            scores += _by_query(prior)
        masks = [ops.cast(_by_query(mask), "bool") for mask in (allowed, candidates_mask) if mask is not None]
        for mask in masks:
            scores = ops.where(mask, scores, NEVER)
        weights = math.prod((ops.cast(mask, scores.dtype) for mask in masks), start=ops.softmax(scores))
        context = ops.matmul(weights, candidates)
        return (context[:, 0], scores[:, 0]) if single else (context, scores)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def compute_output_spec(self, queries: Any, candidates: Any, *_: Any, **__: Any) -> Any:
        return tuple(keras.KerasTensor((*queries.shape[:-1], candidates.shape[axis])) for axis in (2, 1))


def _by_query(values: Any) -> Any:
    return values[:, None] if len(values.shape) == 2 else values
