"""When a backtest forecasts, with which model, and what it scores."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY, Duration, duration
from keras_st.data.demand.demand import Demand
from keras_st.errors import InputError
from keras_st.inputs.demand.closures import before_first_trip, find_closures

if TYPE_CHECKING:
    from keras_st.tasks.demand.predictor import DemandPredictor


def find_origins(demand: Demand, since: pd.Timestamp, every: Duration | None, at: str | None) -> np.ndarray:
    """The positions of the steps that forecasts start with."""
    gap, anchor, times = demand.step if at is None else DAY, since.normalize(), demand.times
    if every is not None:
        gap = demand.step * whole_steps(every, "every", demand)
    if at is not None:
        if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(at))):
            raise InputError(f"at={at!r} must be a time of day, such as '18:00'.")
        anchor += pd.Timedelta(hours=int(clock[1]), minutes=int(clock[2]))
        if (anchor - demand.start) % demand.step:
            raise InputError(f"at={at!r} is not when a step of {demand.layout.step_minutes} min begins.")
    origins = np.flatnonzero((times >= since) & ((times - anchor) % gap < demand.step))
    if not len(origins):
        raise InputError(
            f"No forecast origin falls between {since} and {demand.end}. Check since=, every= and at=."
        )
    return origins


def kept_updated(
    predictor: "DemandPredictor", demand: Demand, origins: np.ndarray, every: Duration | None
) -> Iterator[tuple["DemandPredictor", np.ndarray]]:
    """Each predictor that a job with those updates would have had, and the origins that it served."""
    if every is None:
        yield predictor, origins
        return
    age, times = demand.step * whole_steps(every, "update_every", demand), demand.times[origins]
    while len(origins):
        if times[0] - predictor.card.period[1] >= age:
            predictor = predictor.update(demand.until(times[0]), verbose=0)
        served = max(times.searchsorted(predictor.card.period[1] + age), 1)
        yield predictor, origins[:served]
        origins, times = origins[served:], times[served:]


def scored_counts(demand: Demand) -> np.ndarray:
    """`[time, region]`: the known counts of regions that have opened."""
    return demand.known & ~(find_closures(demand) & before_first_trip(demand))


def whole_steps(span: Duration, name: str, demand: Demand) -> int:
    length = duration(span, name)
    if not length or length % demand.step:
        raise InputError(
            f"{name}={span!r} must be a whole number of steps of {demand.layout.step_minutes} min."
        )
    return length // demand.step
