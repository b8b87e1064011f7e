"""Windows of one user's visits, each serving a run of targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keras_st.inputs.batches import Arrays, batched, rounded_up
from keras_st.inputs.next_place.schema import History, Sequences

# About how many numbers the largest array of a prediction batch may hold.
BATCH_CELLS = 4_000_000
FEATURES_PER_PAIR = 20


@dataclass(frozen=True)
class Windows:
    """Rows `start` to `last`, from which to predict the visit after each of `first` to `last`."""

    start: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, sequences: Sequences, targets: np.ndarray, history: History, *, exact: bool) -> Self:
        """The windows for the ascending rows `targets`, none of which is a user's first.

        Where a user has more visits than `max_history`, the early targets of a run see a few fewer
        than that. If `exact`, they each get a window of their own.
        """
        current, origin = targets - 1, sequences.first[targets]
        starts = np.maximum(origin, targets - history.max_history)
        runs = current - (current - origin) % history.stride
        opens = (np.diff(runs, prepend=-1) != 0) | (exact & (np.diff(starts, prepend=-1) != 0))
        closes = np.roll(opens, -1)
        return cls(starts[closes], current[opens], current[closes])

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.start[chosen], self.first[chosen], self.last[chosen])

    @property
    def lengths(self) -> np.ndarray:
        return self.last - self.start + 1

    @property
    def runs(self) -> np.ndarray:
        return self.last - self.first + 1

    def rows(self, length: int) -> np.ndarray:
        """`[window, length]`: each window's rows, padded with its last."""
        return np.minimum(self.start[:, None] + np.arange(length), self.last[:, None])

    def cut(self, sequences: Sequences, length: int, run: int) -> tuple[Arrays, np.ndarray, np.ndarray]:
        """The inputs, the row of each target, and which targets are not padding."""
        rows, ahead = self.rows(length), np.arange(run)
        current = np.minimum(self.first[:, None] + ahead, self.last[:, None])
        inputs = {
            "user": sequences.user[self.start],
            "places": sequences.place[rows],
            "tags": sequences.tag[rows],
            "minutes": sequences.minute[rows],
            "at": (current - self.start[:, None]).astype(np.int32),
        }
        return inputs, current + 1, ahead < self.runs[:, None]

    def in_batches(self, places: int) -> Iterator[tuple[np.ndarray, int, int]]:
        """Windows of like size that fit in memory together, with the length and run to pad them to."""
        sizes, kinds = np.unique(
            np.stack([rounded_up(self.lengths), rounded_up(self.runs)]), axis=1, return_inverse=True
        )
        for kind, (length, run) in enumerate(sizes.T.tolist()):
            cells = run * places + length * max(run * FEATURES_PER_PAIR, length)
            for chosen in batched(np.flatnonzero(kinds == kind), max(BATCH_CELLS // cells, 1)):
                yield chosen, length, run
