"""Forecasts with no fit, from the weights that the package ships."""

from functools import cache
from typing import Any

import pandas as pd

from keras_st import zoo
from keras_st.data.clock import Duration
from keras_st.data.demand.demand import Demand
from keras_st.inputs.demand.schema import DemandSchema
from keras_st.tasks.config import imported
from keras_st.tasks.demand.predictor import DemandPredictor
from keras_st.tasks.predictor import Card


def forecast(demand: Demand, horizon: int | Duration = "24h", **options: Any) -> pd.DataFrame:
    """Forecast the steps after `demand`'s end with `anycity`, as it was pre-trained.

    Args:
        demand: At least a day of any city's counts. The last six weeks are read.
        horizon: Steps or a duration, up to a week.
        options: As in a predictor's `predict`, such as `level=90` or `quantiles=[0.1, 0.9]`.

    Example:
        >>> demand = kst.datasets.sample_demand(days=9, shape=(2, 2))
        >>> list(kst.forecast(demand, "24h", level=90))
        ['time', 'region', 'channel', 'forecast', 'lower', 'upper']
    """
    return _shared().predict(demand, horizon, **options)


def pretrained() -> DemandPredictor:
    """`anycity` with its shipped weights and no city of its own, to evaluate, save or export."""
    from keras_st.tasks.keras_estimator import KerasEstimator

    config, never = zoo.find("anycity").resolve(given={"epochs": 0}), pd.Timestamp(0)
    spec = config.spec
    card = Card(spec.task, spec.name, config.preset, dict(config.given), dict(config.options), (never, never))
    model = imported(spec.builder)()
    return DemandPredictor(card, DemandSchema.of_any_city(config.task_options), KerasEstimator(model))


# Its graph is traced once. It is never handed out, so no caller can change its weights.
_shared = cache(pretrained)
