"""How far each step is from an ordinary one, by what is known of it ahead.

Every model forecasts ordinary demand from ordinary history. The effects of events and of foreseen weather are
taken out of what it reads, and put back into what it gives.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_st.data.demand.demand import Demand

# Below this gain, too little is left of a count to tell what it would have been.
FAINTEST_GAIN = 0.25


class Conditions(NamedTuple):
    """Demand is `gain` times ordinary demand, plus `extra`. Both are `[step, region, channel]`."""

    gain: np.ndarray
    extra: np.ndarray

    @classmethod
    def ordinary(cls, demand: Demand, steps: int) -> "Conditions":
        shape = steps, *demand.counts.shape[1:]
        return cls(np.ones(shape, np.float32), np.zeros(shape, np.float32))

    def closed(self, steps: np.ndarray) -> np.ndarray:
        """`[step, region]`."""
        return (self.gain[steps] + self.extra[steps]).max(2) == 0

    def times(self, factor: np.ndarray) -> "Conditions":
        return Conditions(self.gain * factor, self.extra * factor)

    def taken_out_of(self, demand: Demand) -> Demand:
        """Ordinary demand. It is unknown in a closure, and under a crowd of extra trips."""
        gain, extra = (each[: len(demand)] for each in self)
        ordinary = replace(demand, counts=demand.counts / np.maximum(gain, FAINTEST_GAIN))
        return ordinary.with_unknown(((gain < FAINTEST_GAIN) | (extra > 0)).max(2))
