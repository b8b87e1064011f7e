"""DeepMove's attention over a user's history, and its candidate generator."""

from typing import Any

import keras
from keras import ops

from keras_st.errors import check_choice
from keras_st.layers.base import serializable
from keras_st.layers.sequences import pick, positions
from keras_st.layers.visit_steps import NEVER


@serializable
class HistoricalAttention(keras.layers.Layer):
    """Attention from `queries[batch, run, d]` to each one's `allowed` `candidates[batch, candidate, d]`.

    It returns the context `[batch, run, d]`, which is zero for a query with no candidate, and the
    scores `[batch, run, candidate]`, whose softmax is the weights. `prior` is added to the scores.

    Args:
        score: For a query h and a candidate s: `"dot"`, h·s; `"scaled"`, h·s/√d; `"general"`, h·(Ws + b);
            `"tanh"`, tanh(h·Ws), as in the paper; or `"concat"`, v·(W[h; s] + b), as in its code. That last
            is linear, so the query cancels in the softmax and only the candidate's part is computed.
    """

    def __init__(self, score: str = "dot", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("score", score, ("dot", "scaled", "general", "tanh", "concat"))
        self.score = score

    def build(self, queries_shape: Any, candidates_shape: Any) -> None:
        self.project = keras.layers.Identity()
        if self.score not in ("dot", "scaled"):
            units = 1 if self.score == "concat" else queries_shape[-1]
            self.project = keras.layers.Dense(units, use_bias=self.score == "general")
        self.project.build(candidates_shape)

    def call(self, queries: Any, candidates: Any, allowed: Any, prior: Any = None) -> tuple[Any, Any]:
        keys = ops.transpose(self.project(candidates), (0, 2, 1))
        scores = keys if self.score == "concat" else ops.matmul(queries, keys)
        if self.score == "scaled":
            scores *= queries.shape[-1] ** -0.5
        elif self.score == "tanh":
            scores = ops.tanh(scores)
        scores = ops.where(allowed, scores if prior is None else scores + prior, NEVER)
        return ops.matmul(ops.softmax(scores) * ops.cast(allowed, scores.dtype), candidates), scores

    def compute_output_spec(self, queries: Any, candidates: Any, allowed: Any, prior: Any = None) -> Any:
        return keras.KerasTensor((*queries.shape[:2], candidates.shape[-1])), keras.KerasTensor(allowed.shape)


@serializable
class EarlierSessions(keras.layers.Layer):
    """`[batch, run, visit]`: the visits of the sessions before that of each position in `at`.

    Given `slots[batch, visit]`, only the last such visit in each slot.
    """

    def call(self, sessions: Any, at: Any, slots: Any = None) -> Any:
        current = pick(sessions, at)[..., None]
        earlier = sessions[:, None] < current
        if slots is None:
            return earlier
        steps = positions(slots)
        later = ops.equal(slots[..., None], slots[:, None]) & (steps[:, None] < steps)
        again = ops.min(ops.where(later, sessions[:, None], ops.shape(sessions)[1] + 1), axis=-1)
        return earlier & (again[:, None] >= current)

    def compute_output_spec(self, sessions: Any, at: Any, slots: Any = None) -> Any:
        return keras.KerasTensor((*at.shape, sessions.shape[1]), "bool")


@serializable
class SlotSampling(keras.layers.Layer):
    """For each visit, a summary of the place `vectors` seen in its slot of the week, up to and with it.

    A slot's last visit before a session thus holds the slot's summary for that session, and one pass
    serves all sessions with no target in its own history.

    Args:
        sampling: `"average"` for their mean, or `"max"` for the place that first reached the highest count.
    """

    def __init__(self, sampling: str = "average", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("sampling", sampling, ("average", "max"))
        self.sampling = sampling

    def call(self, vectors: Any, places: Any, slots: Any) -> Any:
        steps = positions(slots)
        peers = ops.cast(
            ops.equal(slots[..., None], slots[:, None]) & (steps[:, None] >= steps), vectors.dtype
        )
        if self.sampling == "average":
            return ops.matmul(peers, vectors) / ops.sum(peers, -1, keepdims=True)
        counts = ops.sum(peers * ops.cast(ops.equal(places[..., None], places[:, None]), vectors.dtype), -1)
        return pick(vectors, ops.argmax(peers * counts[:, None], -1))

    def compute_output_spec(self, vectors: Any, places: Any, slots: Any) -> Any:
        return keras.KerasTensor(vectors.shape, vectors.dtype)
