"""The replies of the exported signatures, from NumPy and any estimator. `signatures` has their twins."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from keras_st.data.earth import in_space
from keras_st.errors import InputError, some
from keras_st.inputs.batches import Arrays
from keras_st.inputs.next_place import places
from keras_st.inputs.next_place.schema import VisitSchema
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.next_place import ranking

SERVED_PLACES = 100
SERVED_ROWS = 256
NONE_LEFT = "No candidate is left for user {}. Widen the circle or the list, or allow the places they know."


@dataclass
class Answers:
    schema: VisitSchema
    estimator: Estimator
    memory: Arrays

    def serving_default(self, request: Arrays) -> Arrays:
        return self._best(self.estimator(self.schema.inputs(request))[:, 0], SERVED_PLACES, {})

    def choose(self, request: Arrays) -> Arrays:
        """An input with a single row stands for all the rows."""
        candidates = self._listed(request, "candidates") | (request["candidates_length"][:, None] == 0)
        allowed = candidates & ~self._listed(request, "exclude") & self._near(request["near"])
        if (empty := np.broadcast_to(~allowed.any(1), request["user"].shape)).any():
            raise InputError(NONE_LEFT.format(some(request["user"][empty])))
        scores = self.estimator(self.schema.inputs(request))[:, 0]
        return self._best(np.where(allowed, scores, -np.inf), request["top_k"].max(), self.facts)

    def locate(self, request: Arrays) -> Arrays:
        (tree, numbers), near = self._landmarks, request["near"]
        metres, nearest = tree.query(in_space(near[:, :2]), distance_upper_bound=near[:, 2].max() + 1)
        return {"place": self.schema.places.names[np.append(numbers, 0)[nearest] * (metres <= near[:, 2])]}

    @cached_property
    def facts(self) -> Arrays:
        return places.facts(self.memory, self.schema)

    def _best(self, scores: np.ndarray, count: int, facts: Arrays) -> Arrays:
        columns = ranking.best(scores, min(count, scores.shape[1]))
        numbers = np.where(np.take_along_axis(scores, columns, 1) > -np.inf, columns + 1, 0)
        return {
            "places": self.schema.places.names[numbers],
            "probabilities": np.take_along_axis(ranking.probabilities(scores), columns, 1),
            **{name: values[numbers] for name, values in facts.items()},
        }

    def _listed(self, request: Arrays, name: str) -> np.ndarray:
        """`[row, place]`: whether the row's list of that name has the place."""
        ids = request[name]
        real = np.arange(ids.shape[1]) < request[f"{name}_length"][:, None]
        listed = np.zeros((len(ids), len(self.schema.places) + 1), bool)
        np.put_along_axis(listed, self.schema.places.codes(ids) * real, True, 1)
        return listed[:, 1:]

    def _near(self, near: np.ndarray) -> np.ndarray | bool:
        if not near[:, 2].any():
            return True
        offsets = in_space(self.memory["places"][1:, :2]) - in_space(near[:, None, :2])
        return (np.linalg.norm(offsets, axis=-1) <= near[:, 2:]) | (near[:, 2:] == 0)

    @cached_property
    def _landmarks(self) -> tuple[Any, np.ndarray]:
        from scipy.spatial import KDTree

        points, numbers = places.landmarks(self.memory)
        return KDTree(points), numbers
