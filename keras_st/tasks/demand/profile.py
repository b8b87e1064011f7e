"""What a demand model's builder may know of the training data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from keras_st.data.clock import HOLIDAY
from keras_st.data.demand.calendar import holiday_days
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.layout import Layout
from keras_st.errors import InputError
from keras_st.tasks.demand.schema import DemandSchema, Window, reorder_regions
from keras_st.tasks.demand.seasons import DAY_KINDS, Seasons, slot_totals, week_slots
from keras_st.tasks.profile import InputSpecs, Profile
from keras_st.training.batches import Arrays

if TYPE_CHECKING:
    from keras_st.tasks.job import Job

HOLIDAY_YEARS_AHEAD = 20
FEWEST_TARGETS = 8


@dataclass(frozen=True, eq=False)
class DemandProfile(Profile):
    """The layout, the window, and statistics of the training steps."""

    schema: DemandSchema
    data: Demand

    @classmethod
    def of(cls, job: "Job") -> Self:
        demand, window = job.data, job.settings.task_options
        trained = demand.observed & ~job.held_out
        fewest = FEWEST_TARGETS if window.history > 1 and job.source is None else 1
        if trained[window.history :].sum() < fewest:
            raise InputError(
                f"{job.settings.name!r} reads {window.history} steps of history and needs {fewest} "
                f"more to train on, but the data has {trained.sum()} known steps outside validation. "
                "Give a longer period or a shorter step."
            )
        if job.previous:
            job.previous.schema.check_layout(demand)
            known = job.previous.schema
            schema = replace(known, layout=replace(known.layout, regions=demand.regions))
        else:
            schema = DemandSchema(demand.layout, window, _weather_means(demand))
        return cls(schema, schema.align(demand), trained, job.run.seed, job.previous)

    def input_specs(self) -> InputSpecs:
        """As `DemandSchema` describes them."""
        example = self.schema.complete(self.schema.cut(self.data, np.zeros((1, 1), int)))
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
        from keras_st.tasks.demand.semantic import semantic_embeddings

        if self.previous:
            # The weights around the first fit's vectors depend on them, so those are carried over.
            return np.zeros((len(self.mean), size), np.float32)
        return semantic_embeddings(self.average_week.sum(-1).T, size, dtw, self.seed)

    @property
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
