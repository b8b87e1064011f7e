"""Forecasts and scores for any demand model."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_st.data.clock import Duration, Moment, duration, from_minutes
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.layout import Layout
from keras_st.errors import InputError, check_count, warn
from keras_st.inputs.batches import Arrays, batched, pad_batch
from keras_st.inputs.demand.schema import DemandSchema
from keras_st.tasks.demand import intervals
from keras_st.tasks.evaluation import Evaluation, error_metrics
from keras_st.tasks.predictor import DEFAULT_SIGNATURE, Predictor
from keras_st.tasks.task import check_data

if TYPE_CHECKING:
    from keras_st.tasks.job import Job

MAX_HORIZON = 10_000
BATCH_TARGETS = 4_096
RUN = 16
# A fed-back forecast is trusted less the further ahead it was made, or its errors would compound.
TRUST_FADES = pd.Timedelta(hours=6)


class DemandPredictor(Predictor):
    """A fitted demand model."""

    schema_type = DemandSchema
    schema: DemandSchema

    @property
    def layout(self) -> Layout:
        return self.schema.layout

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
            One row per `time`, `region` and `channel`, with its `forecast`.
        """
        check_data(data, Demand)
        check_count("horizon", horizon, most=MAX_HORIZON)
        self._check_history(data, len(data))
        reach = self.schema.lags.max(initial=1)
        demand = self.schema.align(data.since(data.end - reach * data.step))
        demand = self._with_forecast(demand, weather, horizon)
        forecast = self._rollout(demand, np.array([len(demand)]), horizon, hold_weather=False)[0]
        ahead = np.arange(1, horizon + 1)
        return self._frame(demand, len(demand) + ahead - 1, ahead, forecast, "forecast", level)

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
        """Score forecasts of every known step from `since`, each made from the data before it.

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
        steps, ahead, forecast = self._backtest(demand, origins, horizon, demand.observed)
        if not len(steps):
            raise InputError("Nothing to score: no step from since= on is known. Check since= and every=.")
        frame = self._frame(demand, steps, ahead, forecast, "predicted", level)
        frame.insert(3, "actual", demand.counts[steps].ravel())
        if horizon > 1:
            frame["step"] = np.repeat(ahead, forecast[0].size)
            frame["origin"] = frame["time"] - (frame["step"] - 1) * demand.step
        return Evaluation(frame, partial(error_metrics, min_actual=min_actual), self)

    def run_local(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        return {"forecast": self._forecast({name: array[:, None] for name, array in request.items()})[:, 0]}

    def calibrate(self, job: "Job") -> Any:
        """Errors up to a day ahead, on about as many targets as part of an epoch has."""
        demand, horizon = job.profile.data, min(self.layout.steps_per_day, 48)
        held_out = np.flatnonzero(job.validation_mask)
        maps = max(job.config.recipe.epoch_targets // (4 * len(demand.regions)), horizon)
        spread = np.unique(np.linspace(0, len(held_out) - 1, min(maps // horizon, 32)).astype(int))
        tests = [(held_out[-maps:], 1), (held_out[spread], horizon)]
        parts = [self._backtest(demand, origins, reach, job.validation_mask) for origins, reach in tests]
        steps, ahead, forecast = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return intervals.calibrate(
            demand.counts[steps].ravel(), forecast.ravel(), ahead.repeat(forecast[0].size)
        )

    def _forecast(self, request: Arrays) -> np.ndarray:
        return np.maximum(self.estimator(self.schema.add_training_inputs(request)), 0, dtype=np.float32)

    def _rollout(
        self, demand: Demand, origins: np.ndarray, horizon: int, hold_weather: bool = True
    ) -> np.ndarray:
        """`[origin, step, region, channel]`: each step's forecast is fed back as history for the next."""
        forecasts = np.empty((len(origins), horizon, *demand.counts.shape[1:]), np.float32)
        lags = self.schema.lags
        for ahead in range(horizon):
            request = self.schema.make_inputs(demand, origins + ahead)
            fed_back = lags <= ahead
            earlier = ahead - lags[fed_back]
            request["counts"][:, fed_back] = forecasts[:, earlier]
            # Never quite 0 or 1, so that a model can tell a forecast from a gap or a count.
            trust = np.exp(-earlier * (demand.step / TRUST_FADES))
            request["observed"][:, fed_back] = trust.clip(0.001, 0.999)
            if hold_weather and self.schema.weather:
                request["weather"] = self.schema.weather_before(
                    demand.weather, self.schema.minutes(demand, origins)
                )
            forecasts[:, ahead] = self.call_signature(request)["forecast"]
        return forecasts

    def _backtest(
        self, demand: Demand, origins: np.ndarray, horizon: int, scored: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The steps, steps ahead and forecasts from `origins`, wherever the step is `scored`."""
        maps = max(BATCH_TARGETS // len(demand.regions), 1)
        if horizon == 1 and len(origins) > 1 and (np.diff(origins) == 1).all():
            # Consecutive targets share their frames.
            run = min(RUN, maps)
            runs = origins[::run, None] + np.arange(run)
            size = min(maps // run, len(runs))
            parts = [
                self._forecast(self.schema.make_inputs(demand, pad_batch(part, size)[0]))
                for part in batched(runs, size)
            ]
        else:
            size = min(maps, len(origins))
            parts = [
                self._rollout(demand, pad_batch(part, size)[0], horizon) for part in batched(origins, size)
            ]
        forecast = np.concatenate(parts).reshape(-1, *demand.counts.shape[1:])[: len(origins) * horizon]
        ahead = np.tile(np.arange(1, horizon + 1), len(origins))
        steps = origins.repeat(horizon) + ahead - 1
        keep = np.append(scored, False)[steps.clip(max=len(demand))]
        return steps[keep], ahead[keep], forecast[keep]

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

    def _with_forecast(self, demand: Demand, weather: Any, horizon: int) -> Demand:
        """`demand`, with the readings of a weather forecast after its own."""
        if demand.weather is None:
            if weather is not None:
                raise InputError("This model was fitted without weather, so it cannot use weather=.")
            return demand
        if weather is None:
            if horizon > 1:
                warn("No weather forecast was given, so the last reading is held. Give one as weather=.")
            return demand
        from keras_st.data.demand.weather import read_weather

        forecast = read_weather(weather, demand.timezone)
        later = forecast[forecast.index > demand.weather.index.max()] if len(demand.weather) else forecast
        self.schema.filled_weather(forecast)
        if later.empty:
            warn(f"The weather forecast already ends at {forecast.index.max()}. The last reading is held.")
        return replace(demand, weather=self.schema.filled_weather(pd.concat([demand.weather, later])))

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
            columns |= intervals.bounds(self.card.calibration, level, forecast.ravel(), ahead[step])
        return pd.DataFrame(columns)
