"""The exported form of a next-place model."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_st.data.clock import to_minutes
from keras_st.inputs.next_place.schema import MAX_HISTORY
from keras_st.tasks import request_checks as checks
from keras_st.tasks.endpoint import Endpoint
from keras_st.tasks.next_place.predictor import SERVED_PLACES, NextPlacePredictor
from keras_st.tasks.predictor import DEFAULT_SIGNATURE


def endpoints(predictor: NextPlacePredictor) -> dict[str, Endpoint]:
    schema, model = predictor.schema, predictor.model
    users, places = (checks.Vocabulary(ids.names[1:], first=1) for ids in (schema.users, schema.places))
    total, most = len(schema.places), schema.history.max_history

    def rank(request: dict[str, Any]) -> dict[str, Any]:
        real = checks.length_mask(request, "length", "places", "minutes")
        length = checks.within("length", request["length"], 1, MAX_HISTORY)[:, None]
        minutes = checks.minutes("minutes", tf.where(real, request["minutes"], request["minutes"][:, :1]))
        backwards = real[:, 1:] & (minutes[:, 1:] < minutes[:, :-1])
        message = "minutes goes back to {}. Send each user's visits oldest first."
        minutes = checks.refuse(minutes, backwards, message, minutes[:, 1:])

        kept = tf.minimum(length, most)
        latest = tf.minimum(length - kept + tf.range(tf.reduce_max(kept)), length - 1)
        ids, batch = tf.gather(request["places"], latest, batch_dims=1), tf.shape(length)[0]
        inputs = {
            "user": users.find(request["user"], unknown=0),
            "places": places.find(ids, unknown=0),
            "tags": tf.reshape(tf.unique(tf.reshape(ids, [-1])).idx + 1, tf.shape(ids)),
            "minutes": tf.gather(minutes, latest, batch_dims=1),
            "at": kept - 1,
            "choices": tf.broadcast_to(tf.range(1, total + 1), [batch, total]),
            "offsets": tf.zeros([batch, total]),
        }
        scores = model({name: inputs[name] for name in model.input}, training=False)[:, 0]
        columns = tf.math.top_k(scores, min(SERVED_PLACES, total)).indices
        chances = tf.gather(tf.nn.softmax(scores), columns, batch_dims=1)
        return {"places": places.ids(columns + 1), "probabilities": chances}

    example = _example(predictor)
    specs = {
        name: tf.TensorSpec([None] * array.ndim, tf.int32 if array.dtype == np.int32 else tf.string)
        for name, array in example.items()
    }
    return {DEFAULT_SIGNATURE: Endpoint(rank, specs, example, (users, places))}


def _example(predictor: NextPlacePredictor) -> dict[str, np.ndarray]:
    """A made-up user's last three hours, so that the example gives away nobody's visits."""
    minutes = to_minutes([predictor.card.period[1].to_datetime64()]) - np.array([[120, 60, 0]], np.int32)
    return {
        "user": np.array(["new-user"]),
        "places": np.resize(predictor.schema.places.names[1:4], (1, 3)),
        "minutes": minutes,
        "length": np.array([3], np.int32),
    }
