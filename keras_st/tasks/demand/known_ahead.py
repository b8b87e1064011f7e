"""What a forecast is told of the steps to come: a weather forecast and events."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY, MINUTE
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.events import CLOSED, read_events
from keras_st.data.demand.layout import Layout
from keras_st.data.demand.weather import read_weather
from keras_st.errors import InputError, some, warn
from keras_st.inputs.demand.conditions import Conditions
from keras_st.inputs.demand.event_effects import event_conditions
from keras_st.inputs.demand.record import joined_by_region
from keras_st.inputs.demand.schema import DemandSchema
from keras_st.tasks.demand.intervals import spread

OBSERVED = "observed"
HINDSIGHT = "The observed weather stood in for its forecast, so a real forecast will do less well."


@dataclass(frozen=True, eq=False)
class Situation:
    """Demand on a schema's layout, and what is known of its steps and of those after them.

    Attributes:
        demand: As it was counted.
        conditions: None if every step is ordinary.
        weather_until: The position up to which a one-step model's own weather input is known ahead.
    """

    demand: Demand
    conditions: Conditions | None = None
    weather_until: int = 0

    @classmethod
    def of(cls, schema: DemandSchema, data: Demand, further: int, is_foreseen: bool) -> Self:
        """That of `data` and that many `further` steps. If `is_foreseen`, its weather is known ahead."""
        demand, steps, effect = schema.align(data), len(data) + further, schema.weather_effect
        if not (is_foreseen and effect):
            events = None if data.events is None else event_conditions(schema.event_effects, demand, steps)
            return cls(demand, events, steps * is_foreseen)
        gain = effect.gain(replace(demand, weather=data.weather), steps)
        # Without its weather, the history is of usual weather, and the model is told so.
        usual = replace(demand, weather=None if demand.weather is None else demand.weather[:0])
        return cls(usual, event_conditions(schema.event_effects, demand, steps).times(gain))

    @cached_property
    def ordinary(self) -> Demand:
        return self.conditions.taken_out_of(self.demand) if self.conditions else self.demand

    def closed(self, steps: np.ndarray) -> np.ndarray | None:
        return self.conditions.closed(steps) if self.conditions else None

    def put_back(self, outputs: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Ordinary `outputs[origin, step, region, channel, output]` under their conditions."""
        if self.conditions is None:
            return outputs
        steps = origins[:, None] + np.arange(outputs.shape[1])
        gain, extra = (each[steps][..., None] for each in self.conditions)
        ordinary = outputs[..., :1]
        mean = gain * ordinary + extra
        return mean + (outputs - ordinary) * (spread(mean) / spread(ordinary))


def with_events(schema: DemandSchema, data: Demand, events: Any, span: tuple[Any, Any]) -> Demand:
    """`data` with all that is known of events. Those of its targets' `span` must be of learnt kinds."""
    data, (first, end) = schema.with_events(data), span
    if events is not None:
        given = read_events(events, _layout(schema, data))
        data = replace(data, events=pd.concat([data.events, given], ignore_index=True))
    if data.events is None:
        return data
    kinds = data.events["kind"][(data.events["end"] > first) & (data.events["start"] < end)]
    if unseen := sorted(set(kinds) - {CLOSED, *schema.event_effects}):
        raise InputError(
            f"No event of the kind {some(unseen)} was in the model's training, so its effect is unknown. It "
            f"knows: {some([CLOSED, *schema.event_effects], 20)}. Fit or update it on days that had one."
        )
    return data


def with_forecast(schema: DemandSchema, data: Demand, weather: Any, end: pd.Timestamp) -> Demand:
    """`data`, whose weather goes on with that of the forecast for the steps until `end`, if there is one."""
    last = pd.NaT if data.weather is None else data.weather.index.max()
    if weather is None:
        _say_what_stands_in(schema, data, last, end)
    else:
        data = _continued(schema, data, weather, pd.Timestamp.min if last is pd.NaT else last)
        if (last := pd.DataFrame(data.weather).index.max()) < end - schema.weather_life * MINUTE:
            warn(f"The weather forecast already ends at {last}. Later steps are taken to have usual weather.")
    # Older readings would only slow the forecast down.
    weather, local = (
        None if table is None else table[table.index >= min(data.start - DAY, data.end - 7 * DAY)]
        for table in (data.weather, data.local_weather)
    )
    return replace(data, weather=weather, local_weather=local)


def with_past_forecasts(
    schema: DemandSchema, data: Demand, weather: Any, since: pd.Timestamp
) -> tuple[Demand, bool]:
    """`data` with the weather that a backtest foresees from `since` on, and whether that is the observed."""
    if weather is None:
        return data, False
    if isinstance(weather, str) and weather == OBSERVED:
        _check_use(schema)
        schema.filled_weather(data.weather)
        return data, True
    foreseen = _continued(schema, data, weather, since - pd.Timedelta(microseconds=1))
    if data.weather is None:
        return foreseen, False
    forecast = pd.DataFrame(foreseen.weather).loc[since:, list(schema.weather)]
    observed = data.weather.reindex(index=forecast.index, columns=forecast.columns)
    # Forecasts meet many zeros of rain, but hardly all of the readings.
    compared = (observed.notna() & forecast.notna()).to_numpy()
    return foreseen, bool(compared.any() and np.isclose(observed, forecast)[compared].mean() > 0.99)


def _continued(schema: DemandSchema, data: Demand, source: Any, last: pd.Timestamp) -> Demand:
    """`data` with its own readings up to `last`, and then those of `source`."""
    _check_use(schema)
    forecast = read_weather(source, _layout(schema, data))
    schema.filled_weather(forecast.city)
    (city, local), (city_ahead, local_ahead) = (
        [None if table is None else table[(table.index > last) == is_ahead] for table in tables]
        for tables, is_ahead in (((data.weather, data.local_weather), False), (forecast, True))
    )
    weather = pd.concat([city, city_ahead])
    return replace(data, weather=weather, local_weather=joined_by_region(local, local_ahead))


def _layout(schema: DemandSchema, data: Demand) -> Layout:
    return replace(schema.layout, timezone=schema.layout.timezone or data.timezone)


def _check_use(schema: DemandSchema) -> None:
    if not schema.weather:
        raise InputError("This model was fitted without weather, so it cannot use weather=.")
    if schema.window.direct and not schema.weather_effect:
        warn("The fitted days showed no effect of the weather, so its forecast changes nothing.")


def _say_what_stands_in(schema: DemandSchema, data: Demand, last: Any, end: pd.Timestamp) -> None:
    is_far = end > data.end + data.step
    if schema.window.direct:
        if schema.weather_effect and is_far:
            warn("No weather forecast was given, so the weather is not used. Give one as weather=.")
    elif schema.weather and data.weather is not None:
        if not last >= data.end - schema.weather_life * MINUTE:
            warn(f"The weather ends at {last}, too long ago to use. It is taken to be as usual.")
        elif is_far:
            warn("No weather forecast was given, so the last reading is held. Give one as weather=.")
