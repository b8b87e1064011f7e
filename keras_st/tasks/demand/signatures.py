"""The exported form of a demand model."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from keras_st.data.demand.demand import Demand
from keras_st.inputs.demand.seasons import Seasons
from keras_st.tasks import request_checks as checks
from keras_st.tasks.demand.predictor import DemandPredictor
from keras_st.tasks.endpoint import Endpoint
from keras_st.tasks.predictor import DEFAULT_SIGNATURE


def endpoints(predictor: DemandPredictor) -> dict[str, Endpoint]:
    schema, model = predictor.schema, predictor.model
    example = _example(predictor)
    # A request is one target, so each input that only training varies has one fixed value.
    fixed = schema.add_training_inputs({name: array[:, None] for name, array in example.items()})

    def forecast(request: dict[str, Any]) -> dict[str, Any]:
        request = _checked(request)
        batch = tf.shape(request["minute"])[0]
        inputs = {
            name: request[name][:, None] if name in request else tf.repeat(fixed[name], batch, axis=0)
            for name in model.input
        }
        return {"forecast": tf.maximum(model(inputs, training=False)[:, 0], 0.0)}

    specs = {name: tf.TensorSpec((None, *array.shape[1:]), array.dtype) for name, array in example.items()}
    return {DEFAULT_SIGNATURE: Endpoint(forecast, specs, example)}


def _checked(request: dict[str, Any]) -> dict[str, Any]:
    """The request as `DemandSchema.make_inputs` would make it: zeros where nothing was observed."""
    observed = checks.within("observed", request["observed"], 0, 1)
    counts = tf.where(observed[:, :, None, None] > 0, checks.within("counts", request["counts"]), 0.0)
    minute = checks.minutes("minute", request["minute"])
    return request | {"counts": counts, "observed": observed, "minute": minute}


def _example(predictor: DemandPredictor) -> dict[str, np.ndarray]:
    """A request for the step after the fitted period, with mean demand as its history."""
    schema, memory = predictor.schema, predictor.memory
    steps = schema.lags.max(initial=1)
    mean = Seasons(memory["totals"], memory["steps"]).mean
    counts = np.broadcast_to(mean.round(), (steps, *mean.shape))
    start = predictor.card.period[1] - steps * schema.layout.step
    request = replace(schema, weather={}).make_inputs(
        Demand(counts, np.ones(steps, bool), start, schema.layout), np.array([steps])
    )
    return request | (
        {"weather": np.array([list(schema.weather.values())], np.float32)} if schema.weather else {}
    )
