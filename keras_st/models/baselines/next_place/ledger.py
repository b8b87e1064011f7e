"""Which visits a counting model has counted, known without keeping them."""

import numpy as np
import pandas as pd

from keras_st.tasks.job import Job


class Ledger:
    """A job's visits beside those that the predictor being updated, if any, has counted.

    Attributes:
        visits, transitions: A hash of each visit, and of each together with the one before it.
        known, unlisted: The predictor's `ledger` and `unlisted` period.
    """

    def __init__(self, job: Job) -> None:
        sequences, self.times = job.profile.sequences, job.data.times.astype("datetime64[us]")
        self.visits = _hashes(sequences.user, self.times.view(np.int64), sequences.place)
        self.known, self.unlisted = np.zeros(0, np.uint64), np.zeros(2, self.times.dtype)
        if job.previous:
            state, period = job.previous.estimator.state(), job.previous.card.period
            self.known = np.asarray(state["ledger"])
            self.unlisted = np.array(state["unlisted"] if len(self.known) else period, self.times.dtype)

    @property
    def transitions(self) -> np.ndarray:
        return _hashes(np.roll(self.visits, 1), self.visits)

    def is_new(self, hashes: np.ndarray) -> np.ndarray:
        start, end = self.unlisted
        return ~pd.Series(hashes).isin(self.known).to_numpy() & ((self.times < start) | (self.times >= end))


def _hashes(*columns: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()
