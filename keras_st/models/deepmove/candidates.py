"""The paper's candidate generator: which earlier visits attention reads, and in what form."""

from typing import Any

import keras
from keras import ops

from keras_st.errors import check_choice
from keras_st.layers.base import FullPrecision, serializable
from keras_st.layers.sequences import pick, positions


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
class SlotSampling(FullPrecision):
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
