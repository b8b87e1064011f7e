"""Telling from the counts alone when a region was closed: not yet open, out of service, or shut.

A run of zeros is a closure if it lasts a day, or leads the data, and the region's habits make it all but
impossible. So a quiet dock, an office's weekend and a metro's night stay zeros.
"""

from functools import reduce

import numpy as np

from keras_st.data.demand.demand import Demand
from keras_st.inputs.demand.seasons import DAY_KINDS, Seasons, demand_slots, slot_totals

# A closure's zeros have a chance below exp(-EVIDENCE).
EVIDENCE = 12.0
# A day, less the hour that a clock change hides.
MIN_HOURS = 23
# A region that has been closed for this long is not expected back tomorrow.
SHUT_HOURS = 71
# Zeros count for at least this much when the whole city is quiet too, as in a blizzard.
QUIET_CITY = 0.2
BLOCK = 24


def find_closures(demand: Demand) -> np.ndarray:
    """bool `[time, region]`: the known zeros that are closures, by the habits that `demand` itself shows."""
    slots, size = demand_slots(demand), DAY_KINDS * demand.layout.steps_per_day
    totals, steps = slot_totals(demand.counts, slots, demand.known, size)
    usual = totals.sum(2) / np.maximum(steps, 1)
    return closures(demand, slots, activity(demand, slots), usual) | _not_yet_open(demand)


def _not_yet_open(demand: Demand) -> np.ndarray:
    """The zeros before a region's first trip, if it has too many trips for all to be so late by chance."""
    hours = demand.layout.step_minutes / 60
    early = before_first_trip(demand) & demand.known
    waited, steps = early.sum(0), demand.known.sum(0)
    busy_hours = np.minimum(has_trips(demand).sum(0) * hours, demand.counts.sum(0).sum(1))
    evidence = busy_hours * np.log(np.maximum(steps, 1) / np.maximum(steps - waited, 1))
    # This ignores the time of week, so it asks for more.
    return early & (evidence >= 2 * EVIDENCE) & (waited * hours >= MIN_HOURS)


def activity(demand: Demand, slots: np.ndarray) -> np.ndarray:
    """`[slot, region]`: the chance that a step has a trip, cautious where few were seen."""
    size = DAY_KINDS * demand.layout.steps_per_day
    active, steps = slot_totals(has_trips(demand)[..., None], slots, demand.known, size)
    seen = np.maximum(steps, 1)
    return Seasons(active, steps).table[..., 0, 0] * seen / (seen + 0.5)


def closures(
    demand: Demand, slots: np.ndarray, chance: np.ndarray, usual: np.ndarray, min_hours: float = MIN_HOURS
) -> np.ndarray:
    """The closures in `demand`, by the `chance` of a trip and the `usual` count at each `[slot, region]`."""
    active, known, hours = has_trips(demand), demand.known, demand.layout.step_minutes / 60
    # Short steps are far from independent, so evidence grows by the hour, and never faster than trips come.
    surprise = np.minimum(-np.log1p(-chance) * hours, usual).astype(np.float32)
    city = (active.sum(1) / np.maximum(chance.sum(1)[slots], 1e-6)).clip(QUIET_CITY, 1).astype(np.float32)

    found, per_step = np.zeros(active.shape, bool), surprise[slots]
    per_step *= city[:, None]
    quiet = known & ~active
    some = _suspects(per_step, quiet, active)

    # Region by region, each run begins at a step with trips, or with the data.
    per_step, quiet, active = (np.ascontiguousarray(maps.T[some]) for maps in (per_step, quiet, active))
    firsts = np.flatnonzero(active | (np.arange(len(demand)) == 0))
    evidence = np.add.reduceat((per_step * quiet).ravel(), firsts)
    lengths = np.add.reduceat(quiet.ravel(), firsts, dtype=np.int32)
    is_closure = (evidence >= EVIDENCE) & (~active.ravel()[firsts] | (lengths * hours >= min_hours))
    found.T[some] = is_closure.repeat(np.diff(firsts, append=quiet.size)).reshape(quiet.shape) & quiet
    return found


def _suspects(surprise: np.ndarray, quiet: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The regions in which a run of zeros could reach `EVIDENCE`. Judging by blocks of steps is quick."""
    run = most = np.zeros(quiet.shape[1])
    for first in range(0, len(quiet), BLOCK):
        steps = slice(first, first + BLOCK)
        gained = (surprise[steps] * quiet[steps]).sum(0)
        most = np.maximum(most, run + gained)
        run = gained + run * ~active[steps].any(0)
    return np.flatnonzero(most >= EVIDENCE)


def has_trips(demand: Demand) -> np.ndarray:
    """bool `[time, region]`."""
    # Many times quicker than `any` over so short an axis.
    return reduce(np.logical_or, (channel > 0 for channel in np.moveaxis(demand.counts, 2, 0))) & demand.known


def before_first_trip(demand: Demand) -> np.ndarray:
    return ~np.logical_or.accumulate(has_trips(demand))


def after_last_trip(demand: Demand) -> np.ndarray:
    return ~np.logical_or.accumulate(has_trips(demand)[::-1])[::-1]


def is_shut(demand: Demand, closed: np.ndarray) -> np.ndarray:
    """bool `[region]`: whether `demand` ends in a long closure."""
    return (closed & after_last_trip(demand)).sum(0) * demand.layout.step_minutes >= 60 * SHUT_HOURS
