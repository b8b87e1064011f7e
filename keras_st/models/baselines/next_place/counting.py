"""Baselines that count. Each breaks its ties by a simpler one, and last by the order of the ids."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from keras_st.data.visits.sessions import breaks
from keras_st.inputs.batches import Arrays
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.job import Job


@dataclass
class Frequent(Estimator):
    """The user's own visits to each place, over all of the history passed in; then everyone's.

    These baselines tune nothing, so they count the validation visits too.

    Attributes:
        popularity: Everyone's visits to each place.
        session_gap: Transitions stay inside a session.
    """

    popularity: np.ndarray
    session_gap: np.ndarray

    @classmethod
    def fit(cls, job: Job) -> Self:
        return cls(**cls.counted(job))

    @classmethod
    def counted(cls, job: Job) -> Arrays:
        schema, places = job.profile.schema, job.profile.sequences.place
        popularity = np.bincount(places[uncounted(job)] - 1, minlength=len(schema.places))
        if job.previous:
            known = np.asarray(job.previous.estimator.state()["popularity"])
            popularity[: len(known)] += known
        return {"popularity": popularity, "session_gap": np.array(schema.session_gap)}

    def __call__(self, inputs: Arrays) -> np.ndarray:
        return np.log(self.shares(inputs))

    def shares(self, inputs: Arrays) -> np.ndarray:
        """`[batch, run, place]` probabilities."""
        return backed_off(self.tally(inputs, seen(inputs)), self.popular)

    @cached_property
    def popular(self) -> np.ndarray:
        return backed_off(self.popularity, 1 / len(self.popularity))

    def tally(self, inputs: Arrays, counted: np.ndarray) -> np.ndarray:
        """How many of the visits `counted[batch, run, visit]` were to each place."""
        batch, run, visit = np.nonzero(counted)
        shape = (*counted.shape[:2], len(self.popularity) + 1)
        cells = np.ravel_multi_index((batch, run, inputs["places"][batch, visit]), shape)
        return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)[..., 1:]


class RepeatLast(Frequent):
    """The current place, then `Frequent`."""

    def shares(self, inputs: Arrays) -> np.ndarray:
        is_current = np.arange(inputs["places"].shape[1]) == inputs["at"][..., None]
        return backed_off(self.tally(inputs, is_current), super().shares(inputs))


class UserMarkov(Frequent):
    """The user's own transitions from the current place, then `Frequent`."""

    def shares(self, inputs: Arrays) -> np.ndarray:
        tags, minutes = inputs["tags"], inputs["minutes"]
        inside = ~breaks(minutes[:, :-1], minutes[:, 1:], int(self.session_gap))
        before = np.pad(tags[:, :-1] * inside, ((0, 0), (1, 0)))
        followed = seen(inputs) & (before[:, None] == current(inputs, "tags")[..., None])
        return backed_off(self.tally(inputs, followed), super().shares(inputs))


@dataclass
class Markov(Frequent):
    """Everyone's transitions from the current place in the fitted data, then everyone's visits.

    Attributes:
        transitions: Three rows: a place, the next place, and how often that came next.
    """

    transitions: np.ndarray

    @classmethod
    def counted(cls, job: Job) -> Arrays:
        places = job.profile.sequences.place
        rows = np.flatnonzero(uncounted(job) & ~job.profile.opens)
        triples = np.stack([places[rows - 1], places[rows], np.ones(len(rows), int)])
        if job.previous:
            triples = np.concatenate([job.previous.estimator.state()["transitions"], triples], axis=1)
        summed = _matrix(triples, len(job.profile.schema.places)).tocoo()
        return super().counted(job) | {"transitions": np.stack([*summed.coords, summed.data])}

    def shares(self, inputs: Arrays) -> np.ndarray:
        counts = self._table[current(inputs, "places").ravel()].toarray()[:, 1:]
        return backed_off(counts.reshape(*inputs["at"].shape, -1), self.popular)

    @cached_property
    def _table(self) -> sparse.csr_array:
        return _matrix(self.transitions, len(self.popularity))


def uncounted(job: Job) -> np.ndarray:
    """The visits that the predictor being updated, if any, has not counted."""
    if not job.previous:
        return np.ones(len(job.data), bool)
    return ~job.data.frame["time"].between(*job.previous.card.period, inclusive="left").to_numpy()


def seen(inputs: Arrays) -> np.ndarray:
    return np.arange(inputs["places"].shape[1]) <= inputs["at"][..., None]


def current(inputs: Arrays, name: str) -> np.ndarray:
    return np.take_along_axis(inputs[name], inputs["at"], axis=1)


def backed_off(counts: np.ndarray, simpler: np.ndarray | float) -> np.ndarray:
    """Counts as shares, with one more visit spread as `simpler` says: too little to outrank a count."""
    return (counts + simpler) / (counts.sum(-1, keepdims=True) + 1)


def _matrix(triples: np.ndarray, places: int) -> sparse.csr_array:
    return sparse.csr_array((triples[2], tuple(triples[:2])), (places + 1, places + 1))
