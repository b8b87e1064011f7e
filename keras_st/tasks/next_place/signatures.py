"""The exported form of a next-place model. `answers` has each signature's twin in NumPy."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from keras_st.data.clock import to_minutes
from keras_st.data.earth import EARTH_KM, in_space
from keras_st.inputs.batches import Arrays
from keras_st.inputs.next_place.places import facts, landmarks
from keras_st.inputs.next_place.schema import MAX_HISTORY
from keras_st.tasks import request_checks as checks
from keras_st.tasks.endpoint import Endpoint
from keras_st.tasks.next_place.answers import NONE_LEFT, SERVED_PLACES, SERVED_ROWS
from keras_st.tasks.next_place.predictor import NextPlacePredictor
from keras_st.tasks.next_place.requests import id_lists
from keras_st.tasks.predictor import DEFAULT_SIGNATURE

Tensors = dict[str, Any]


def endpoints(predictor: NextPlacePredictor) -> dict[str, Endpoint]:
    served, visits = _Served(predictor), _example(predictor)
    question: Arrays = {
        "top_k": np.array([10], np.int32),
        "at": np.zeros(1, np.int32),
        "near": np.zeros((1, 3)),
        **id_lists("candidates", [[]]),
        **id_lists("exclude", [[]]),
    }
    functions: dict[str, tuple[Any, Arrays]] = {
        DEFAULT_SIGNATURE: (served.rank, visits),
        "choose": (served.choose, visits | question),
        "locate": (served.locate, {"near": np.array([[0.0, 0.0, 100.0]])}),
    }
    return {
        name: Endpoint(function, _specs(example), example, (served.tables,))
        for name, (function, example) in functions.items()
    }


class _Served:
    def __init__(self, predictor: NextPlacePredictor) -> None:
        self.schema, model, memory = predictor.schema, predictor.model, predictor.memory
        self.specs = {name: tf.TensorSpec(each.shape, each.dtype) for name, each in model.input.items()}
        # Traced once, for both of the signatures that call it.
        self.network = tf.function(
            lambda inputs: model(inputs, training=False), [self.specs], autograph=False
        )
        self.total = len(self.schema.places)
        tables = self.tables = tf.Module()
        tables.users, tables.places = (
            checks.Vocabulary(ids.names[1:], first=1) for ids in (self.schema.users, self.schema.places)
        )
        tables.facts = {name: tf.constant(values) for name, values in facts(memory, self.schema).items()}
        tables.points = tf.constant(in_space(memory["places"][1:, :2]))
        points, numbers = landmarks(memory)
        # The Earth's centre stands for no place, so that there is always a nearest point.
        tables.landmarks = tf.constant(np.vstack([np.zeros(3), points]))
        tables.landmark_places = tf.constant(np.append(0, numbers), tf.int32)

    def rank(self, request: Tensors) -> Tensors:
        return self._best(self._scores(_capped(request)), SERVED_PLACES, {})

    def choose(self, request: Tensors) -> Tensors:
        request = _capped(request)
        count = tf.reduce_max(checks.within("top_k", request["top_k"], 1, SERVED_PLACES))
        centre, metres = _circle(request["near"])
        # The square of the distance, without an array of every row's offset to every place.
        squares = 2 * ((1000 * EARTH_KM) ** 2 - tf.matmul(centre, self.tables.points, transpose_b=True))
        is_free = request["candidates_length"][:, None] == 0
        allowed = (squares <= metres[:, None] ** 2) | (metres[:, None] == 0)
        allowed &= (self._listed(request, "candidates") | is_free) & ~self._listed(request, "exclude")
        allowed = checks.refuse(allowed, ~tf.reduce_any(allowed, 1), NONE_LEFT, request["user"])
        return self._best(tf.where(allowed, self._scores(request), -math.inf), count, self.tables.facts)

    def locate(self, request: Tensors) -> Tensors:
        def nearest(circle: Any) -> Any:
            metres = tf.norm(self.tables.landmarks - circle[0], axis=1)
            best = tf.argmin(metres)
            return tf.where(metres[best] <= circle[1], self.tables.landmark_places[best], 0)

        circles = _circle(_capped(request)["near"])
        numbers = tf.map_fn(nearest, circles, fn_output_signature=tf.int32, parallel_iterations=1)
        return {"place": self.tables.places.ids(numbers)}

    def _scores(self, request: Tensors) -> Any:
        real = checks.length_mask(request, "length", "places", "minutes")
        length = checks.within("length", request["length"], 1, MAX_HISTORY)[:, None]
        minutes = checks.minutes("minutes", tf.where(real, request["minutes"], request["minutes"][:, :1]))
        backwards = real[:, 1:] & (minutes[:, 1:] < minutes[:, :-1])
        message = "minutes goes back to {}. Send each user's visits oldest first."
        minutes = checks.refuse(minutes, backwards, message, minutes[:, 1:])
        if "at" in request:
            minutes = self._check_at(minutes, request["at"])

        kept = tf.minimum(length, self.schema.history.max_history)
        latest = tf.minimum(length - kept + tf.range(tf.reduce_max(kept)), length - 1)
        ids, batch = tf.gather(request["places"], latest, batch_dims=1), tf.shape(length)[0]
        inputs = {
            "user": self.tables.users.find(request["user"], unknown=0),
            "places": self.tables.places.find(ids, unknown=0),
            "tags": tf.reshape(tf.unique(tf.reshape(ids, [-1])).idx + 1, tf.shape(ids)),
            "minutes": tf.gather(minutes, latest, batch_dims=1),
            "at": kept - 1,
            "next_minutes": request.get("at", tf.zeros([batch], tf.int32))[:, None],
            "choices": tf.broadcast_to(tf.range(1, self.total + 1), [batch, self.total]),
            "offsets": tf.zeros([batch, self.total]),
        }
        return self.network({name: inputs[name] for name in self.specs})[:, 0]

    def _check_at(self, minutes: Any, at: Any) -> Any:
        at = checks.minutes("at", at)
        if not self.schema.history.timed:
            return checks.refuse(minutes, at != 0, "at holds {}, but this model reads no time. Send 0.", at)
        early = (at != 0) & (at < tf.reduce_max(minutes, 1))
        return checks.refuse(minutes, early, "at holds {}, which is before the last visit.", at)

    def _best(self, scores: Any, count: Any, facts: Tensors) -> Tensors:
        best, columns = tf.math.top_k(scores, tf.minimum(count, self.total))
        numbers = tf.where(best > -math.inf, columns + 1, 0)
        return {
            "places": self.tables.places.ids(numbers),
            "probabilities": tf.gather(tf.nn.softmax(scores), columns, batch_dims=1),
            **{name: tf.gather(values, numbers) for name, values in facts.items()},
        }

    def _listed(self, request: Tensors, name: str) -> Any:
        """`[row, place]`: whether the row's list of that name has the place."""
        real = checks.length_mask(request, f"{name}_length", name, least=0)
        numbers = tf.where(real, self.tables.places.find(request[name], unknown=0), 0)
        rows, width = tf.shape(numbers)[0], self.total + 1
        cells = numbers + tf.range(rows)[:, None] * width
        counts = tf.math.unsorted_segment_sum(tf.ones_like(cells), cells, rows * width)
        return tf.reshape(counts, [rows, width])[:, 1:] > 0


def _capped(request: Tensors) -> Tensors:
    """A row's reply, and the work behind it, can be a hundred times its size."""
    rows = tf.shape(next(iter(request.values())))[0]
    message = f"The request has {{}} rows, but may have at most {SERVED_ROWS}. Split it."
    with tf.control_dependencies([checks.refuse(rows, rows > SERVED_ROWS, message, rows)]):
        return {name: tf.identity(tensor) for name, tensor in request.items()}


def _circle(near: Any) -> tuple[Any, Any]:
    """The centres in space and the radii of `near[row, 3]`."""
    bad = (near < [-90, -180, 0]) | (near > [90, 180, math.inf])
    near = checks.refuse(near, bad, "near holds {}, but must be a latitude, a longitude and metres.", near)
    lat, lon = tf.unstack(near[:, :2] * (math.pi / 180), 2, axis=1)
    direction = tf.stack([tf.cos(lat) * tf.cos(lon), tf.cos(lat) * tf.sin(lon), tf.sin(lat)], 1)
    return 1000 * EARTH_KM * direction, near[:, 2]


def _specs(example: Arrays) -> dict[str, Any]:
    return {
        name: tf.TensorSpec(
            [None, 3] if name == "near" else [None] * array.ndim,
            tf.string if array.dtype.kind == "U" else array.dtype,
        )
        for name, array in example.items()
    }


def _example(predictor: NextPlacePredictor) -> Arrays:
    """A made-up user's last three hours, so that the example gives away nobody's visits."""
    minutes = to_minutes([predictor.card.period[1].to_datetime64()]) - np.array([[120, 60, 0]], np.int32)
    return {
        "user": np.array(["new-user"]),
        "places": np.resize(predictor.schema.places.names[1:4], (1, 3)),
        "minutes": minutes,
        "length": np.array([3], np.int32),
    }
