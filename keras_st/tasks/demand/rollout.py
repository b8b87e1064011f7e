"""From a model of one step to a forecast of many.

The first step is the model's own. Each later one goes from the routine towards the model as far as
validation showed that to help, and is fed back as history. The routine reads real counts alone and also sets
a ceiling, so no model can run away.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keras_st.data.demand.demand import Demand
from keras_st.inputs.batches import Arrays, batched, pad_batch
from keras_st.inputs.demand.closures import after_last_trip, has_trips, is_shut
from keras_st.inputs.demand.routine import Routine
from keras_st.inputs.demand.schema import DemandSchema

if TYPE_CHECKING:
    from keras_st.tasks.demand.predictor import DemandPredictor

BATCH_TARGETS = 4_096
RUN = 16
# Just below 1, so that a model can tell a fed-back forecast from a count.
FED_BACK = 0.999
# Over these hours reliance on a model falls to the first share at most, or with no validation to the second.
FADE_HOURS = 3
FAR_RELIANCE, UNTESTED_RELIANCE = 0.6, 0.3
# How much reliance differs between models, and how much each step's errors count towards the next step's.
RELIANCE_SPREAD = 0.35
CARRIED = 0.7

# From the steps ahead, and the model's departures from the routine there, to the share of them to keep.
Reliance = Callable[[int, np.ndarray, np.ndarray], float]


def roll_out(
    predictor: "DemandPredictor", demand: Demand, origins: np.ndarray, horizon: int, weather_until: int = 0
) -> np.ndarray:
    """`[origin, step, region, channel]`, each from the counts before its origin.

    Args:
        predictor: The model.
        demand: Aligned to its schema.
        origins: Positions in `demand`, up to its length.
        horizon: How many steps to forecast from each.
        weather_until: The weather is known in advance up to this position, and otherwise up to each origin.
    """
    forecasts = np.empty((len(origins), horizon, *demand.counts.shape[1:]), np.float32)
    alone, maps = np.arange(len(origins)), max(BATCH_TARGETS // len(demand.regions), 1)
    if horizon == 1 and len(origins) > 1 and (np.diff(origins) == 1).all():
        forecasts[:, 0] = _in_runs(predictor, demand, origins, maps)
        alone = alone[_near_closures(predictor.schema, demand, origins)]
    reliance = _fitted_reliance(predictor)
    for part in batched(alone, size := max(min(maps, len(alone)), 1)):
        padded = origins[pad_batch(part, size)[0]]
        forecasts[part] = _feed_back(predictor, demand, padded, horizon, reliance, weather_until)[: len(part)]
    return forecasts


def learn_reliance(
    predictor: "DemandPredictor", demand: Demand, origins: np.ndarray, horizon: int, scored: np.ndarray
) -> tuple[list[float], np.ndarray]:
    """The reliance at each step ahead that best fits `scored[time, region]`, and its forecasts."""
    if _is_yardstick(predictor):
        return [1.0], roll_out(predictor, demand, origins, horizon)
    learner = _Learner(demand, origins, scored, [1.0])
    return learner.shares, _feed_back(predictor, demand, origins, horizon, learner)


class Past(NamedTuple):
    """What a forecast knows at its origin."""

    inputs: Demand
    """The latest steps. The routine stands in for what is unknown, and for closures."""
    open: Demand
    """The same steps, with every closure unknown."""
    shut: np.ndarray
    """`[region]`: those that will have no trips."""


def past_at(schema: DemandSchema, routine: Routine, demand: Demand, origin: int) -> Past:
    counts_only = replace(demand, weather=None)
    recent = (
        counts_only.cut(max(origin - schema.reach, 0), origin)
        if origin
        else counts_only.padded(1, 0).cut(0, 1)
    )
    closed = routine.closures(recent)
    if not closed.any() and not routine.shut.any():
        return Past(routine.filled(recent), recent, routine.shut)
    shut = is_shut(recent, closed) | (routine.shut & ~has_trips(recent).any(0))
    # The model is left to follow the zeros of a short closure that may yet go on.
    inputs = routine.filled(recent.with_unknown(closed & (shut | ~after_last_trip(recent))))
    return Past(inputs, recent.with_unknown(closed), shut)


def _feed_back(
    predictor: "DemandPredictor",
    demand: Demand,
    origins: np.ndarray,
    horizon: int,
    reliance: Reliance,
    weather_until: int = 0,
) -> np.ndarray:
    schema, routine = predictor.schema, predictor.schema.routine or Routine.seen_in(demand)
    pasts, counts_only = (
        [past_at(schema, routine, demand, origin) for origin in origins],
        replace(schema, weather={}),
    )
    forecasts = np.empty((len(origins), horizon, *demand.counts.shape[1:]), np.float32)

    def request_at(ahead: int) -> Arrays:
        parts = [counts_only.make_inputs(past.inputs, np.array([len(past.inputs) + ahead])) for past in pasts]
        request = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        fed_back = schema.lags <= ahead
        request["counts"][:, fed_back] = forecasts[:, ahead - schema.lags[fed_back]]
        request["observed"][:, fed_back] = FED_BACK
        if schema.weather:
            known_at = np.minimum(origins + ahead, np.maximum(origins, weather_until))
            request["weather"] = schema.weather_before(demand.weather, schema.minutes(demand, known_at))
        return request

    is_plain = horizon == 1 or _is_yardstick(predictor)
    for ahead in range(horizon if is_plain else 1):
        forecasts[:, ahead] = predictor.call_signature(request_at(ahead))["forecast"]
    if not is_plain:
        usual, growth = map(
            np.stack, zip(*(routine.forecast(past.open, horizon) for past in pasts), strict=True)
        )
        # A surge that both the last count and the first step show may last.
        surge = (forecasts[:, 0] - usual[:, 0]).clip(0, [past.inputs.counts[-1] for past in pasts])
        ceiling = 2 * usual + 2 * np.sqrt(usual) + 1 + surge[:, None]
        for ahead in range(1, horizon):
            # The model works at the level that it was fitted on, or it would drift back there.
            request = request_at(ahead)
            request["counts"] /= growth[:, None]
            forecast = growth * predictor.call_signature(request)["forecast"]
            departure = np.fmin(forecast, ceiling[:, ahead]) - usual[:, ahead]
            forecasts[:, ahead] = usual[:, ahead] + reliance(ahead, usual[:, ahead], departure) * departure
    return np.where(np.stack([past.shut for past in pasts])[:, None, :, None], 0, forecasts)


def _in_runs(predictor: "DemandPredictor", demand: Demand, steps: np.ndarray, maps: int) -> np.ndarray:
    """Forecasts one step ahead, in runs of consecutive `steps` that share their frames."""
    schema, run = predictor.schema, min(RUN, maps)
    filled, runs = schema.filled(demand), steps[::run, None] + np.arange(run)
    size = min(maps // run, len(runs))
    parts = [
        predictor.forecast_runs(schema.make_inputs(filled, pad_batch(part, size)[0]))
        for part in batched(runs, size)
    ]
    return np.concatenate(parts).reshape(-1, *demand.counts.shape[1:])[: len(steps)]


def _near_closures(schema: DemandSchema, demand: Demand, origins: np.ndarray) -> np.ndarray:
    """Flags for the origins that may see a closure, so that each has a past of its own."""
    routine, first = schema.routine, max(origins[0] - schema.reach, 0)
    if routine is None or routine.shut.any():
        return np.ones(len(origins), bool)
    so_far = np.r_[0, routine.closures(demand.cut(first, origins[-1]), min_hours=0).any(1).cumsum()]
    return so_far[origins - first] > so_far[np.maximum(origins - schema.reach - first, 0)]


def _is_yardstick(predictor: "DemandPredictor") -> bool:
    """The naive models cannot run away, and are only of use as they are."""
    return getattr(predictor.estimator, "is_yardstick", False)


def _fitted_reliance(predictor: "DemandPredictor") -> Reliance:
    shares = (predictor.card.calibration or {}).get("reliance")
    if shares:
        return lambda ahead, *_: shares[min(ahead, len(shares) - 1)]
    return lambda ahead, *_: _faded(ahead * predictor.layout.step_minutes, UNTESTED_RELIANCE)


def _faded(minutes: int, far: float) -> float:
    return far + (1 - far) * float(np.exp(-minutes / 60 / FADE_HOURS))


@dataclass
class _Learner:
    """A `Reliance` that takes each step's share by least squares, given those before it."""

    demand: Demand
    origins: np.ndarray
    scored: np.ndarray
    shares: list[float]
    products: Any = 0

    def __call__(self, ahead: int, usual: np.ndarray, departure: np.ndarray) -> float:
        steps = (self.origins + ahead).clip(max=len(self.demand) - 1)
        scored = self.scored[steps] & (steps == self.origins + ahead)[:, None]
        pair = np.stack(
            [departure[scored].ravel(), (self.demand.counts[steps] - usual)[scored].ravel()], dtype=float
        )
        self.products = CARRIED * self.products + pair @ pair.T
        (square, agreement), (_, noise) = self.products
        # A few days show a share only roughly, and too often as 1; but they leave no doubt about a bad model.
        most = _faded(ahead * self.demand.layout.step_minutes, FAR_RELIANCE)
        prior = noise / len(self.origins) / RELIANCE_SPREAD**2 + 1e-9
        self.shares.append(round(float(np.clip((agreement + prior * most) / (square + prior), 0, most)), 3))
        return self.shares[-1]
