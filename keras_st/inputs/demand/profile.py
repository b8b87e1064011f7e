"""What a demand model's builder may know of the training data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from keras_st.data.clock import HOLIDAY
from keras_st.data.demand.calendar import holiday_days
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.layout import Layout
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.inputs.demand.schema import DemandSchema, Window, reorder_regions
from keras_st.inputs.demand.seasons import DAY_KINDS, Seasons, slot_totals, week_slots
from keras_st.inputs.profile import InputSpecs, Profile

HOLIDAY_YEARS_AHEAD = 20
MIN_TARGETS = 8


@dataclass(frozen=True, eq=False)
class DemandProfile(Profile):
    """The layout, the window, and statistics of the training steps."""

    training_inputs = ("held_out", "regions")

    schema: DemandSchema
    data: Demand

    @classmethod
    def from_data(
        cls, data: Demand, options: Window, trained: np.ndarray, seed: int, previous: Any, source: Any
    ) -> Self:
        trained = trained & data.observed
        fewest = MIN_TARGETS if options.history > 1 and source is None else 1
        if trained[options.history :].sum() < fewest:
            raise InputError(
                f"The model reads {options.history} steps of history and needs {fewest} "
                f"more to train on, but the data has {trained.sum()} known steps outside validation. "
                "Give a longer period or a shorter step."
            )
        if previous:
            previous.schema.check_layout(data)
            schema = replace(previous.schema, layout=replace(previous.layout, regions=data.regions))
        else:
            schema = DemandSchema(data.layout, options, _weather_means(data))
        return cls(schema, schema.align(data), trained, seed, previous, source)

    def applied_to(self, data: Demand, trained: np.ndarray) -> Self:
        other = super().applied_to(self.schema.align(data), trained)
        vars(other).update(seasons=self.seasons, maximum=self.maximum, weather_spread=self.weather_spread)
        return other

    def input_specs(self) -> InputSpecs:
        """As `DemandSchema` describes them."""
        example = self.schema.add_training_inputs(self.schema.make_inputs(self.data, np.zeros((1, 1), int)))
        return {name: ((None, *array.shape[2:]), array.dtype.name) for name, array in example.items()}

    @property
    def layout(self) -> Layout:
        return self.schema.layout

    @property
    def window(self) -> Window:
        return self.schema.window

    @property
    def mean(self) -> np.ndarray:
        """Mean demand, `[region, channel]`."""
        return self.seasons.mean

    @cached_property
    def maximum(self) -> float:
        """The largest count, or 1 if that is more."""
        return float(self.data.counts.max((1, 2))[self.trained].max(initial=1))

    @cached_property
    def holidays(self) -> list[int]:
        """Days since 1970 that are holidays, well into the future."""
        if not self.layout.holidays:
            return []
        return holiday_days(
            self.layout.holidays, self.data.start.year, self.data.end.year + HOLIDAY_YEARS_AHEAD
        )

    @cached_property
    def weather_spread(self) -> list[float]:
        """Each reading's standard deviation; its mean is in the schema."""
        if self.previous:
            return self.previous.memory["weather_spread"].tolist()
        return [] if self.data.weather is None else self.data.weather.std(ddof=0).tolist()

    def slots(self, steps: np.ndarray) -> np.ndarray:
        return week_slots(self.schema.minutes(self.data, steps), self.layout.step_minutes, self.holidays)

    @cached_property
    def seasons(self) -> Seasons:
        """Typical demand. An update with only recent data adds to what the previous predictor had seen."""
        demand, previous = self.data, self.previous
        remembered = previous and demand.start > previous.card.period[0]
        counted = self.trained & (demand.times >= previous.card.period[1]) if remembered else self.trained
        size = DAY_KINDS * self.layout.steps_per_day
        totals, steps = slot_totals(demand.counts, self.slots(np.arange(len(demand))), counted, size)
        if remembered:
            totals += reorder_regions(
                previous.memory["totals"], previous.layout.regions["id"], demand.regions["id"]
            )
            steps += previous.memory["steps"]
        return Seasons(totals, steps)

    @property
    def average_week(self) -> np.ndarray:
        """Mean demand from Monday to Sunday, `[step, region, channel]`."""
        return self.seasons.table[: HOLIDAY * self.layout.steps_per_day, ..., 0]

    def semantic_embeddings(self, size: int, dtw: str) -> np.ndarray:
        """`[region, size]`: close together for regions whose average weeks are alike."""
        from keras_st.inputs.demand.semantic import semantic_embeddings

        if self.previous:
            # The weights around the first fit's vectors depend on them, so those are carried over.
            return np.zeros((len(self.mean), size), np.float32)
        return semantic_embeddings(self.average_week.sum(-1).T, size, dtw, self.seed)

    @cached_property
    def memory(self) -> Arrays:
        totals, steps = self.seasons.totals, self.seasons.steps
        return {"totals": totals, "steps": steps, "weather_spread": np.array(self.weather_spread)}


def _weather_means(demand: Demand) -> dict[str, float]:
    if demand.weather is None:
        return {}
    readings = demand.weather[demand.start - np.timedelta64(1, "D") : demand.end]
    if readings.empty:
        raise InputError(
            f"weather= has no reading from {demand.start} to {demand.end}, the period being fitted."
        )
    return readings.loc[:, readings.nunique() > 1].mean().to_dict()
