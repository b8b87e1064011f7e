"""Forecasts and scores for any demand model."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY, MINUTE, Duration, Moment, duration, from_minutes
from keras_st.data.demand.calendar import skipped_steps
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.layout import Layout
from keras_st.errors import InputError, check_count, warn
from keras_st.inputs.batches import Arrays
from keras_st.inputs.demand.closures import before_first_trip, find_closures
from keras_st.inputs.demand.schema import DemandSchema
from keras_st.tasks.demand import intervals
from keras_st.tasks.demand.rollout import learn_reliance, roll_out
from keras_st.tasks.evaluation import Evaluation, error_metrics
from keras_st.tasks.predictor import DEFAULT_SIGNATURE, Predictor
from keras_st.tasks.task import check_data

if TYPE_CHECKING:
    from keras_st.tasks.job import Job

MAX_HORIZON = 10_000


class DemandPredictor(Predictor):
    """A fitted demand model."""

    schema_type = DemandSchema
    schema: DemandSchema

    @property
    def layout(self) -> Layout:
        return self.schema.layout

    def usual_totals(self, minutes: np.ndarray) -> np.ndarray:
        """The city's routine at those steps, by which a reader with `like=` tells an outage from a lull."""
        routine = self.schema.routine
        return np.zeros(len(minutes)) if routine is None else routine.city_totals(minutes)

    def predict(
        self, data: Demand, horizon: int = 1, *, weather: Any = None, level: float | None = None
    ) -> pd.DataFrame:
        """Forecast the steps after the data's end.

        Args:
            data: Recent demand. The last week is all that the built-in models read.
            horizon: How many steps to forecast.
            weather: A weather forecast, as a file or table like the one that was fitted.
                Without it, the last reading is held.
            level: Adds `lower` and `upper`, which should hold this percentage of the outcomes.

        Returns:
            One row per `time`, `region` and `channel`, with its `forecast`. The hour that the clock
            skips in spring has none.
        """
        check_data(data, Demand)
        check_count("horizon", horizon, most=MAX_HORIZON)
        self._check_history(data, len(data))
        recent = data.cut(max(len(data) - self.schema.reach, 0), len(data))
        recent, weather_until = self._with_forecast(recent, weather, horizon)
        demand, timezone = self.schema.align(recent), self.layout.timezone or data.timezone
        skipped = skipped_steps(demand.end, demand.step, horizon + 2 * self.layout.steps_per_day, timezone)
        # Data that ends as the clock jumps is followed by the first step after the jump.
        jump = int(skipped.argmin())
        demand, ahead = demand.padded(0, jump), np.flatnonzero(~skipped[jump : jump + horizon])
        forecast = roll_out(self, demand, np.array([len(demand)]), horizon, weather_until)[0, ahead]
        return self._frame(demand, len(demand) + ahead, ahead + 1, forecast, "forecast", level)

    def evaluate(
        self,
        data: Demand,
        since: Moment | None = None,
        *,
        horizon: int = 1,
        every: Duration | None = None,
        level: float | None = None,
        min_actual: float | None = None,
    ) -> Evaluation:
        """Score forecasts of every known count from `since`, each made from the data before it.

        A region is not scored before it opens.

        Args:
            data: The demand to score, with the history before it.
            since: The first target; by default, where the fitted data ends.
            horizon: Score this many steps ahead of each origin; the frame gains `origin` and `step`.
            every: The time between origins, counted from midnight; by default, one step.
            level: Adds `lower` and `upper` to the frame, and `coverage` to the metrics.
            min_actual: The least actual that counts in MAPE.
        """
        check_data(data, Demand)
        check_count("horizon", horizon, most=MAX_HORIZON)
        demand = self.schema.align(data)
        origins = self._origins(demand, self.first_target(demand, since), every)
        steps, ahead, forecast = _by_step(demand, origins, roll_out(self, demand, origins, horizon))
        scored = (demand.known & ~(find_closures(demand) & before_first_trip(demand)))[steps]
        if not scored.any():
            raise InputError("Nothing to score: no step from since= on is known. Check since= and every=.")
        frame = self._frame(demand, steps, ahead, forecast, "predicted", level)
        frame.insert(3, "actual", demand.counts[steps].ravel())
        if horizon > 1:
            frame["step"] = np.repeat(ahead, forecast[0].size)
            frame["origin"] = frame["time"] - (frame["step"] - 1) * demand.step
        if not scored.all():
            frame = frame[scored.repeat(len(demand.channels))].reset_index(drop=True)
        return Evaluation(frame, partial(error_metrics, min_actual=min_actual), self)

    def run_local(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        return {
            "forecast": self.forecast_runs({name: array[:, None] for name, array in request.items()})[:, 0]
        }

    def forecast_runs(self, request: Arrays) -> np.ndarray:
        """The estimator's forecasts for a request of `[batch, run]` targets."""
        return np.maximum(self.estimator(self.schema.add_training_inputs(request)), 0, dtype=np.float32)

    def calibrate(self, job: "Job") -> Any:
        """The `reliance` on the model and its `errors`, up to a day ahead, on part of an epoch's targets."""
        profile, horizon = job.profile, min(self.layout.steps_per_day, 48)
        demand, scored = self.schema.align(job.data), profile.targets & job.validation_mask[:, None]
        held_out = np.flatnonzero(scored.any(1))
        if not len(held_out):
            return None
        maps = max(job.config.recipe.epoch_targets // (4 * len(demand.regions)), horizon)
        spread = held_out[np.unique(np.linspace(0, len(held_out) - 1, min(maps // horizon, 32)).astype(int))]
        reliance, far = learn_reliance(self, demand, spread, horizon, scored)
        latest = held_out[-maps:]
        parts = _by_step(demand, latest, roll_out(self, demand, latest, 1)), _by_step(demand, spread, far)
        steps, ahead, forecast = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        kept = np.broadcast_to(scored[steps, :, None], forecast.shape)
        errors = intervals.calibrate(demand.counts[steps][kept], forecast[kept], ahead[kept.nonzero()[0]])
        return {"reliance": reliance, "errors": errors}

    def _origins(self, demand: Demand, since: pd.Timestamp, every: Duration | None) -> np.ndarray:
        gap = demand.step if every is None else duration(every, "every")
        if not gap or gap % demand.step:
            raise InputError(
                f"every={every!r} must be a whole number of steps of {demand.layout.step_minutes} min."
            )
        times = demand.times
        on_time = (times - since.normalize()) % gap < demand.step
        origins = np.flatnonzero((times >= since) & on_time)
        if not len(origins):
            raise InputError(
                f"No forecast origin falls between {since} and {demand.end}. Check since= and every=."
            )
        self._check_history(demand, origins[0])
        return origins

    def _check_history(self, demand: Demand, origin: int) -> None:
        if origin < (needed := self.schema.window.history):
            raise InputError(
                f"{self.card.name!r} reads the last {needed} steps, but the data has only {origin} before "
                f"{demand.start + origin * demand.step}. Pass the earlier data too."
            )

    def _with_forecast(self, demand: Demand, weather: Any, horizon: int) -> tuple[Demand, int]:
        """`demand` with its latest weather and then a forecast's, and the position that those reach to."""
        if not self.schema.weather or demand.weather is None:
            if weather is not None and not self.schema.weather:
                raise InputError("This model was fitted without weather, so it cannot use weather=.")
            return demand, 0
        last = demand.weather.index.max()
        readings = demand.weather[demand.end - 7 * DAY :]
        if weather is None:
            if not last >= demand.end - self.schema.weather_life * MINUTE:
                warn(f"The weather ends at {last}, too long ago to use. It is taken to be as usual.")
            elif horizon > 1:
                warn("No weather forecast was given, so the last reading is held. Give one as weather=.")
            return replace(demand, weather=readings), 0
        from keras_st.data.demand.weather import read_weather

        forecast = read_weather(weather, demand.timezone)
        self.schema.filled_weather(forecast)
        later, end = forecast[~(forecast.index <= last)], forecast.index.max()
        if later.empty:
            warn(f"The weather forecast already ends at {end}. The last reading is held.")
        return replace(demand, weather=pd.concat([readings, later])), (end - demand.start) // demand.step + 1

    def _frame(
        self,
        demand: Demand,
        steps: np.ndarray,
        ahead: np.ndarray,
        forecast: np.ndarray,
        name: str,
        level: float | None,
    ) -> pd.DataFrame:
        step, region, channel = np.unravel_index(np.arange(forecast.size), forecast.shape)
        columns = {
            "time": from_minutes(self.schema.minutes(demand, steps))[step],
            "region": demand.regions["id"].array.take(region),
            "channel": pd.array(demand.channels, "str").take(channel),
            name: forecast.ravel(),
        }
        if level is not None:
            columns |= intervals.bounds(
                (self.card.calibration or {}).get("errors"), level, forecast.ravel(), ahead[step]
            )
        return pd.DataFrame(columns)


def _by_step(demand: Demand, origins: np.ndarray, forecasts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The step, steps ahead and map of each of `roll_out`'s forecasts that lies inside `demand`."""
    ahead = np.tile(np.arange(1, forecasts.shape[1] + 1), len(origins))
    steps = origins.repeat(forecasts.shape[1]) + ahead - 1
    inside = steps < len(demand)
    return steps[inside], ahead[inside], forecasts.reshape(-1, *forecasts.shape[2:])[inside]
