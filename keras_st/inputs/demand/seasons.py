"""Typical demand by time of week and of day, with any one step left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from keras_st.data.clock import DAY_MINUTES, HOLIDAY, weekday

DAY_KINDS = HOLIDAY + 1
IS_DAY_OFF = np.arange(DAY_KINDS) >= 5

# Each mean leans this much, in observations, on the next coarser one, so that none is ever undefined.
PRIOR = 0.1


def week_slots(minutes: np.ndarray, step_minutes: int, holidays: list[int]) -> np.ndarray:
    """Each minute's kind of day and step of the day, as one index."""
    kind = np.where(np.isin(minutes // DAY_MINUTES, holidays), HOLIDAY, weekday(minutes))
    return kind * (DAY_MINUTES // step_minutes) + minutes % DAY_MINUTES // step_minutes


def slot_totals(
    counts: np.ndarray, slots: np.ndarray, counted: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of `counts[time, ...]` over the counted steps of each slot, and how many those are."""
    members = csr_array((counted.astype(np.float32), (slots, np.arange(len(slots)))), (size, len(slots)))
    totals = members @ counts.reshape(len(counts), -1)
    return totals.reshape(size, *counts.shape[1:]), members.sum(1)


@dataclass(frozen=True, eq=False)
class Seasons:
    """Demand summed by `week_slots`: `totals[slot, region, channel]` over `steps[slot]` steps."""

    totals: np.ndarray
    steps: np.ndarray

    @cached_property
    def mean(self) -> np.ndarray:
        """Each region's mean, `[region, channel]`."""
        return self.totals.sum(0) / max(self.steps.sum(), 1)

    @cached_property
    def table(self) -> np.ndarray:
        """`[slot, region, channel, 2]`: the mean by time of week, and by time of a working day or day off."""
        slots = np.arange(len(self.steps))
        return self.means(slots, np.zeros_like(self.totals), np.zeros_like(self.steps))

    def means(self, slots: np.ndarray, own: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """`table[slots]` as it would be without the counts `own`, wherever they were `counted`."""
        counted = counted.astype(np.float32)
        own = own * counted[..., None, None]
        levels = [self.mean]
        for totals, steps in self._levels:
            others = (steps[slots] - counted)[..., None, None]
            levels.append((np.maximum(totals[slots] - own, 0) + PRIOR * levels[-1]) / (others + PRIOR))
        return np.stack([levels[3], levels[2]], axis=-1, dtype=np.float32)

    @cached_property
    def _levels(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Totals and steps by slot: pooled over all days, over days of the same type, and not pooled."""
        alike = [np.ones((DAY_KINDS, DAY_KINDS)), IS_DAY_OFF[:, None] == IS_DAY_OFF, np.eye(DAY_KINDS)]

        def pool(days: np.ndarray, values: np.ndarray) -> np.ndarray:
            return (days.astype(np.float32) @ values.reshape(DAY_KINDS, -1)).reshape(values.shape)

        return [(pool(days, self.totals), pool(days, self.steps)) for days in alike]
