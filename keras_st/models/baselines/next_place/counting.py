"""Baselines that count. Each breaks its ties by a simpler one, and last by the order of the ids."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from keras_st.data.clock import DAY_MINUTES
from keras_st.data.visits.sessions import breaks
from keras_st.inputs.batches import Arrays
from keras_st.models.baselines.next_place.ledger import Ledger
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.job import Job

NEAR_MINUTES = 90


@dataclass
class Frequent(Estimator):
    """The user's own visits to each place, over all of the history passed in; then everyone's.

    If the target's time is told, the user's visits near that time of day come first.
    These baselines tune nothing, so they count the validation visits too.

    Attributes:
        popularity: Everyone's visits to each place.
        session_gap: Transitions stay inside a session.
        ledger: A hash of everything counted, so that an update counts nothing twice.
        unlisted: A period that was counted before there was a ledger, in a file of format 2.
    """

    popularity: np.ndarray
    session_gap: np.ndarray
    ledger: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64), kw_only=True)
    unlisted: np.ndarray = field(default_factory=lambda: np.zeros(2, "datetime64[us]"), kw_only=True)

    @classmethod
    def fit(cls, job: Job) -> Self:
        return cls(**cls.counted(job))

    @classmethod
    def counted(cls, job: Job) -> Arrays:
        schema, places, ledger = job.profile.schema, job.profile.sequences.place, Ledger(job)
        new = ledger.is_new(ledger.visits)
        popularity = np.bincount(places[new] - 1, minlength=len(schema.places))
        if job.previous:
            known = np.asarray(job.previous.estimator.state()["popularity"])
            popularity[: len(known)] += known
        kept = {"ledger": np.concatenate([ledger.known, ledger.visits[new]]), "unlisted": ledger.unlisted}
        return {"popularity": popularity, "session_gap": np.array(schema.session_gap), **kept}

    def __call__(self, inputs: Arrays) -> np.ndarray:
        return np.log(self.shares(inputs))

    def shares(self, inputs: Arrays) -> np.ndarray:
        """`[batch, run, place]` probabilities."""
        shares, told = (
            backed_off(self.tally(inputs, seen(inputs)), self.popular),
            inputs.get("next_minutes", np.array(0)),
        )
        if not np.any(told):
            return shares
        later = (inputs["minutes"][:, None] - told[..., None] + NEAR_MINUTES) % DAY_MINUTES
        return backed_off(
            self.tally(inputs, seen(inputs) & (later <= 2 * NEAR_MINUTES) & (told != 0)[..., None]), shares
        )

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

    A transition counts once some file has held both of its visits.

    Attributes:
        transitions: Three rows: a place, the next place, and how often that came next.
    """

    transitions: np.ndarray

    @classmethod
    def counted(cls, job: Job) -> Arrays:
        places, ledger, counted = job.profile.sequences.place, Ledger(job), super().counted(job)
        rows = np.flatnonzero(ledger.is_new(ledger.transitions) & ~job.profile.opens)
        counted["ledger"] = np.concatenate([counted["ledger"], ledger.transitions[rows]])
        triples = np.stack([places[rows - 1], places[rows], np.ones(len(rows), int)])
        if job.previous:
            triples = np.concatenate([job.previous.estimator.state()["transitions"], triples], axis=1)
        summed = _matrix(triples, len(job.profile.schema.places)).tocoo()
        return counted | {"transitions": np.stack([*summed.coords, summed.data])}

    def shares(self, inputs: Arrays) -> np.ndarray:
        counts = self._table[current(inputs, "places").ravel()].toarray()[:, 1:]
        return backed_off(counts.reshape(*inputs["at"].shape, -1), self.popular)

    @cached_property
    def _table(self) -> sparse.csr_array:
        return _matrix(self.transitions, len(self.popularity))


def seen(inputs: Arrays) -> np.ndarray:
    return np.arange(inputs["places"].shape[1]) <= inputs["at"][..., None]


def current(inputs: Arrays, name: str) -> np.ndarray:
    return np.take_along_axis(inputs[name], inputs["at"], axis=1)


def backed_off(counts: np.ndarray, simpler: np.ndarray | float) -> np.ndarray:
    """Counts as shares, with one more visit spread as `simpler` says: too little to outrank a count."""
    return (counts + simpler) / (counts.sum(-1, keepdims=True) + 1)


def _matrix(triples: np.ndarray, places: int) -> sparse.csr_array:
    return sparse.csr_array((triples[2], tuple(triples[:2])), (places + 1, places + 1))
