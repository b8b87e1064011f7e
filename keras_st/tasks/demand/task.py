"""The demand task."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY, MINUTE, Moment
from keras_st.data.demand.demand import Demand
from keras_st.inputs.batches import Batches
from keras_st.inputs.demand.batches import DemandBatches
from keras_st.inputs.demand.day_batches import DayBatches
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.inputs.demand.record import joined
from keras_st.inputs.demand.schema import Window
from keras_st.tasks.demand.predictor import DemandPredictor
from keras_st.tasks.task import Task

# Every seventh block of two hours: the blocks fall at other times each day.
BLOCK_MINUTES = 120
BLOCK_STRIDE = 7
WEEK = pd.Timedelta(days=7)


class DemandTask(Task):
    data_type = Demand
    options_type = Window
    profile_type = DemandProfile
    predictor_type = DemandPredictor
    trainer = "tasks.demand.trainer:DemandTrainer"
    primary_metric = "rmse"
    baseline = "ha"

    def sample(self) -> Demand:
        from keras_st.data.demand.sample import sample_demand

        return sample_demand(days=14, shape=(4, 4))

    def batches_type(self, options: Window) -> type[Batches]:
        return DayBatches if options.direct else DemandBatches

    def endpoints(self, predictor: Any) -> dict[str, Any]:
        from keras_st.tasks.demand import direct_signatures, signatures

        return (direct_signatures if predictor.schema.window.direct else signatures).endpoints(predictor)

    def loss(self, profile: DemandProfile) -> Any:
        from keras_st.layers.demand_losses import CountLoss

        return CountLoss.of(profile)

    def metrics(self) -> list[Any]:
        from keras_st.layers.quantile_loss import MeanRMSE

        return [MeanRMSE("rmse")]

    def split(self, data: Demand, validation: float | Moment | None) -> np.ndarray:
        """The last known steps or, by default with under a week of data, blocks spread through it."""
        if validation is None and data.observed.sum() * data.step < WEEK:
            block = np.arange(len(data)) // max(BLOCK_MINUTES // data.layout.step_minutes, 1)
            return data.observed & (block % BLOCK_STRIDE == BLOCK_STRIDE - 1)
        held_out = super().split(data, validation)
        if data.observed.any() and (validation is None or isinstance(validation, Real)):
            # A share is of the known steps, however long the gaps between them.
            first = np.flatnonzero(data.observed)[-max(round(held_out.mean() * data.observed.sum()), 1)]
            held_out = (np.arange(len(data)) >= first) & held_out.any()
        return data.observed & held_out

    def update_data(self, predictor: Any, data: Demand) -> tuple[Demand, np.ndarray]:
        """All that the predictor has been given, and up to the last week of it."""
        whole = joined(predictor.memory, predictor.schema, data)
        # A file of format 2 has no record. Its intervals stay until a week of updates has made one.
        is_enough = "folded/minutes" not in predictor.memory or whole.observed.sum() * whole.step >= WEEK
        if predictor.card.calibration is None or not is_enough:
            return whole, self.split(whole, 0)
        # Errors should be those of a model that has seen the news, so most of a long file stays in training.
        news, held_out = whole.end - predictor.card.period[1], self.split(whole, None)
        span = min(news / 3, WEEK) if news >= 3 * DAY else WEEK
        return whole, held_out & (held_out[::-1].cumsum()[::-1] * whole.layout.step_minutes <= span // MINUTE)
