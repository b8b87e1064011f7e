"""Training batches: runs of targets that share their history, and CTLE's masked sessions."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY_MINUTES
from keras_st.inputs.batches import Arrays, Batch, Batches, batched, normalised, pad_batch, rounded_up
from keras_st.inputs.next_place.profile import VisitProfile
from keras_st.inputs.next_place.windows import Windows

PACKED_VISITS = 48


class VisitBatches(Batches):
    """What both kinds of batch share: the sampled softmax."""

    min_batches = 20
    profile: VisitProfile

    def with_choices(
        self, inputs: Arrays, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Arrays, np.ndarray]:
        """`inputs` with the places to score, and the position of each target among those.

        The batch's own targets are all scored. A sample of the other places stands for the rest.
        """
        schema, wanted = self.profile.schema, np.unique(places)
        total, size = len(schema.places), max(schema.history.sampled_places, self.max_targets * 3 // 2 + 1)
        if total <= size:
            return inputs | schema.every_choice(len(places)), places - 1
        drawn = rng.choice(total, size, replace=False) + 1
        others = drawn[~np.isin(drawn, wanted)][: size - len(wanted)]
        choices = np.union1d(wanted, others).astype(np.int32)
        offsets = np.isin(choices, others) * np.float32(np.log((total - len(wanted)) / len(others)))
        rows = {"choices": choices, "offsets": offsets}
        tiled = {name: np.tile(row, (len(places), 1)) for name, row in rows.items()}
        return inputs | tiled, np.searchsorted(choices, places).astype(np.int32)

    @cached_property
    def max_targets(self) -> int:
        """The most distinct places that a batch can have as targets. With long runs, its users' are fewer."""
        sequences = self.profile.sequences
        own = pd.Series(sequences.place).groupby(sequences.first).nunique()
        return min(self.size * self.profile.schema.history.stride, int(own.nlargest(self.size).sum()))


class NextVisitBatches(VisitBatches):
    """The target visits that open no session, as `targets[batch, run]`: positions in `choices`."""

    def sample_epoch(self, rng: np.random.Generator) -> list[tuple[np.ndarray, int]]:
        """Each batch's windows, which are of like length, and its spare padding."""
        windows = self._windows
        count = self.epoch_size(len(windows), self._is_target.sum() / len(windows)) if len(windows) else 0
        order = np.resize(rng.permutation(len(windows)), count)
        groups = batched(order[np.argsort(rounded_up(windows.lengths[order]), kind="stable")], self.size)
        # The first batch has a shape of its own, from which Keras learns that shapes vary.
        return [(groups[index], int(turn == 0)) for turn, index in enumerate(rng.permutation(len(groups)))]

    def make_batch(self, examples: tuple[np.ndarray, int], rng: np.random.Generator) -> Batch:
        (numbers, real), spare = pad_batch(examples[0], self.size), examples[1]
        windows, sequences = self._windows[numbers], self.profile.sequences
        length = max(int(rounded_up(windows.lengths.max())), 4)
        run = min(self.profile.schema.history.stride, length)
        inputs, rows, inside = windows.cut(sequences, length + spare, run + spare)
        if timed := self.profile.schema.history.timed:
            # Validation is told no time, like the headline score.
            inputs["next_minutes"] = sequences.minute[rows] * (rng.random(rows.shape) < timed * self.training)
        inputs, targets = self.with_choices(inputs, np.maximum(sequences.place[rows], 1), rng)
        return inputs, targets, normalised(inside & self._is_target[rows] & real[:, None])

    @cached_property
    def _is_target(self) -> np.ndarray:
        return self.target_mask & ~self.profile.data.opens & (self.profile.sequences.place > 0)

    @cached_property
    def _windows(self) -> Windows:
        profile = self.profile
        return Windows.of(
            profile.sequences, np.flatnonzero(self._is_target), profile.schema.history, exact=False
        )


class MaskedBatches(VisitBatches):
    """Sessions packed end to end, with no padding. One that crosses the end of a row is cut in two.

    The inputs are `places`, `minutes` and `sessions[batch, visit]`, the positions `at` which to hide
    the place, and `choices` and `offsets`. The targets are the hidden visits' `place` and `hour`.
    """

    def sample_epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        """The visits in each row, by batch."""
        rows = np.flatnonzero(self.target_mask & (self.profile.sequences.place > 0))
        if not len(rows):
            return []
        sessions = self._sessions[rows]
        shuffled = rows[np.argsort(rng.permutation(sessions[-1] + 1)[sessions], kind="stable")]
        count = self.epoch_size(-(-len(rows) // PACKED_VISITS), PACKED_VISITS)
        return batched(rng.permutation(np.resize(shuffled, (count, PACKED_VISITS))), self.size)

    def make_batch(self, examples: np.ndarray, rng: np.random.Generator) -> Batch:
        sequences = self.profile.sequences
        rows, real = pad_batch(examples, self.size)
        at = rng.random(rows.shape).argsort()[:, : self._hidden].astype(np.int32)
        hidden = np.take_along_axis(rows, at, axis=1)
        inputs = {
            "places": sequences.place[rows],
            "minutes": sequences.minute[rows],
            "sessions": self._sessions[rows],
            "at": at,
        }
        inputs, places = self.with_choices(inputs, sequences.place[hidden], rng)
        weights = normalised(np.broadcast_to(real[:, None], at.shape))
        targets = {"place": places, "hour": sequences.minute[hidden] % DAY_MINUTES // 60}
        return inputs, targets, dict.fromkeys(targets, weights)

    @cached_property
    def max_targets(self) -> int:
        return self.size * self._hidden

    @property
    def _hidden(self) -> int:
        return math.ceil(self.profile.schema.history.masked * PACKED_VISITS)

    @cached_property
    def _sessions(self) -> np.ndarray:
        return self.profile.opens.cumsum(dtype=np.int32)
