"""The source city, put on the target's step, channels and weather."""

from dataclasses import replace

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY
from keras_st.data.demand.demand import Demand
from keras_st.errors import InputError, some, warn
from keras_st.inputs.demand.closures import find_closures
from keras_st.inputs.demand.event_effects import outside_events
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.inputs.demand.routine import Routine


def aligned_source(profile: DemandProfile) -> Demand:
    """`profile.source` in a form that the target's network reads. It keeps its own regions and dates."""
    target, source = profile.data, profile.source
    check_days(target, "The target")
    if missing := [name for name in target.channels if name not in source.channels]:
        raise InputError(
            f"source= counts {some(source.channels)} and lacks the target's {some(missing)}. "
            "Read both cities with the same channels."
        )
    source = _before_the_future(source, target.end)
    check_days(source, "source=")
    counts = source.counts[..., [source.channels.index(name) for name in target.channels]]
    if not counts.any():
        raise InputError(
            "source= has no trips, so there is nothing to learn from it. Check its bounds and dates."
        )
    layout = replace(
        source.layout, channels=target.channels, holidays=source.layout.holidays or target.layout.holidays
    )
    rng = np.random.default_rng(profile.seed)
    source = with_step(replace(source, counts=counts, layout=layout), target.step, target.start, rng)
    check_days(source, "In whole steps of the target, source=")
    return replace(source, weather=_weather(source, profile, rng), local_weather=None)


def filled(source: Demand) -> Demand:
    """`source` as a profile holds its data: with events and closures unknown, and guesses for those."""
    source = outside_events(source)
    source = source.with_unknown(find_closures(source))
    return source if source.unknown is None else Routine.seen_in(source).filled(source)


def check_days(demand: Demand, name: str) -> None:
    # A clock change hides an hour of a whole day.
    if (known := demand.observed.sum() * demand.step) < DAY - pd.Timedelta(hours=1):
        raise InputError(
            f"{name} has {known / pd.Timedelta(hours=1):g} known hours, and learning across cities needs "
            "a whole day of each. Give a longer period, or fit 'last' until there is one."
        )


def with_step(demand: Demand, step: pd.Timedelta, on: pd.Timestamp, rng: np.random.Generator) -> Demand:
    """`demand` in steps of `step`, one of which would begin at `on`.

    Whole steps are summed. A step that must be split deals its trips at random, along a smooth curve
    through the steps around it. Either way the totals stay, and a step with an unknown part is unknown.
    """
    start = demand.start + (on - demand.start) % step
    old = np.arange(len(demand) + 1) * demand.step.total_seconds()
    length = max((demand.end - start) // step, 0)
    new = (start - demand.start).total_seconds() + np.arange(length + 1) * step.total_seconds()
    edges = np.union1d(old, new.clip(max=old[-1]))
    owner = np.searchsorted(old, edges[:-1], "right") - 1
    pieces = demand.counts if len(edges) == len(old) else _split(demand.counts, old, edges, owner, rng)
    firsts, stop = np.searchsorted(edges, new[:-1]), np.searchsorted(edges, new[-1])
    observed = np.logical_and.reduceat(demand.observed[owner[:stop]], firsts)
    counts = np.add.reduceat(pieces[:stop], firsts) * observed[:, None, None]
    layout = replace(demand.layout, step=step)
    summed = replace(demand, counts=counts, observed=observed, unknown=None, start=start, layout=layout)
    if demand.unknown is None:
        return summed
    return summed.with_unknown(np.logical_or.reduceat(demand.unknown[owner[:stop]], firsts))


def thin(counts: np.ndarray, share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep each trip with the probability `share`; above 1, the whole part of it repeats trips."""
    repeats, chance = np.divmod(share, 1)
    whole, fraction = np.divmod(counts, 1)
    return (repeats * counts + rng.binomial(whole.astype(int), chance) + fraction * chance).astype(np.float32)


def _split(
    counts: np.ndarray, old: np.ndarray, edges: np.ndarray, owner: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The counts between `edges`, which include the `old` ones; `owner` is each piece's old step."""
    from scipy.interpolate import PchipInterpolator

    city = np.append(0, (counts.sum((1, 2), np.float64) + 1).cumsum())
    so_far = PchipInterpolator(old, city)(edges)
    shares = (np.diff(so_far) / (city[owner + 1] - so_far[:-1])).clip(0, 1).round(9)
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    left, pieces = counts.copy(), np.empty((len(owner), *counts.shape[1:]), np.float32)
    for turn in range(place.max() + 1):
        now = place == turn
        pieces[now] = thin(left[owner[now]], shares[now, None, None], rng)
        left[owner[now]] -= pieces[now]
    return pieces.clip(0)


def _before_the_future(source: Demand, end: pd.Timestamp) -> Demand:
    """What the source shows after the target's end, such as a storm, would flatter the target's scores."""
    if source.end <= end:
        return source
    if source.start >= end:
        warn(
            f"source= begins after the target ends ({end}), so all of it is used. "
            f"Scores from {source.start} to {source.end} could flatter the model."
        )
        return source
    warn(f"source= is used only until the target ends ({end}), so that the model sees nothing of its future.")
    return source.until(end)


def _weather(source: Demand, profile: DemandProfile, rng: np.random.Generator) -> pd.DataFrame | None:
    """The target's readings. Those that the source lacks are noise, which teaches a network to doubt them."""
    schema = profile.schema
    if not schema.weather:
        return None
    spreads = np.maximum(profile.weather_spread, 1e-6)
    noise = rng.normal(list(schema.weather.values()), spreads, (len(source), len(spreads)))
    weather = pd.DataFrame(noise, source.times - pd.Timedelta(seconds=1), list(schema.weather))
    if source.weather is not None:
        own = source.weather.ffill().reindex(weather.index, method="ffill")
        weather.update(own.loc[:, own.nunique() > 1].astype(float))
    return weather
