"""The exported form of a travel-time model."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_st.data.clock import hour_slot, to_minutes
from keras_st.data.routes.roads import MAX_ROUTE_LINKS
from keras_st.data.routes.routes import STATISTICS
from keras_st.data.routes.usual import ALL_DAY, shrunk
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time.graph import nearby, unpacked
from keras_st.inputs.travel_time.memory import usual_of
from keras_st.inputs.travel_time.schema import SLOTS
from keras_st.tasks import request_checks as checks
from keras_st.tasks.endpoint import Endpoint
from keras_st.tasks.predictor import DEFAULT_SIGNATURE
from keras_st.tasks.travel_time.predictor import TravelTimePredictor

Request = dict[str, Any]
MAX_VALUE = 1e6


def endpoints(predictor: TravelTimePredictor) -> dict[str, Endpoint]:
    """`serving_default` times routes, `neighbours` names the links whose traffic that reads, and
    `usual` gives every link's usual seconds, in the order of the schema's links, for finding routes.
    """
    signatures, example = _Signatures(predictor), _example(predictor)

    def endpoint(function: Any, *names: str) -> Endpoint:
        specs = {
            name: tf.TensorSpec(
                [None] * min(example[name].ndim, 2) + list(example[name].shape[2:]),
                tf.string if example[name].dtype.kind == "U" else example[name].dtype,
            )
            for name in names
        }
        return Endpoint(function, specs, {name: example[name] for name in names}, (signatures.tables,))

    return {
        DEFAULT_SIGNATURE: endpoint(signatures.time, *example),
        "neighbours": endpoint(signatures.neighbours, "links", "length"),
        "usual": endpoint(signatures.usual, "minute"),
    }


class _Signatures:
    def __init__(self, predictor: TravelTimePredictor) -> None:
        schema, memory = predictor.schema, predictor.memory
        self.model, self.size = predictor.model, len(schema.links) + 1
        self.tables = tables = tf.Module()
        tables.links = checks.Vocabulary(schema.links.names[1:], first=1)
        if schema.drivers is not None:
            # A table cannot be empty; no driver is code 0 either way.
            tables.drivers = checks.Vocabulary(schema.drivers.names)
        names = {"graph", "metres", "nodes", "prior", "rows", "tally"} & memory.keys()
        tables.arrays = {name: tf.Variable(memory[name], trainable=False) for name in sorted(names)}

    def neighbours(self, request: Request) -> Request:
        near = self._nearby(self._route(request))[:, ::-1]
        return {
            "traffic_links": self.tables.links.ids(near),
            "traffic_length": tf.math.count_nonzero(near, 1, dtype=tf.int32),
        }

    def usual(self, request: Request) -> Request:
        hours = hour_slot(_minute(request))
        tally = self.tables.arrays["tally"]
        rows = self.tables.arrays["rows"][1:]
        hourly = tf.transpose(tf.gather(tf.gather(tally, hours, axis=1), rows), [2, 1, 0])
        all_day = tf.gather(tally[:, ALL_DAY], rows)
        usual, _ = shrunk(
            self.tables.arrays["prior"][1:], *tf.unstack(all_day, axis=1), *tf.unstack(hourly, 2)
        )
        return {"link_seconds": usual}

    def time(self, request: Request) -> Request:
        links, minute = self._route(request), _minute(request)
        near = self._nearby(links)
        traffic = self._traffic(request, near)
        inputs = {"links": links, "minute": minute, "traffic_links": near, "traffic": traffic}
        inputs["own"] = tf.zeros(tf.concat([tf.shape(near), [4]], 0))
        if "driver" in request:
            inputs |= self._driver(request)
        seconds = self.model({name: inputs[name] for name in self.model.input}, training=False)
        metres = tf.where(links > 0, self._at("metres", links), 0.0)
        counts = tf.gather(tf.reduce_sum(traffic[..., -1], -1), tf.searchsorted(near, links), batch_dims=1)
        live_share = tf.reduce_sum(tf.where(counts > 0, metres, 0.0), 1) / tf.reduce_sum(metres, 1)
        return {"seconds": tf.reduce_sum(seconds, 1), "link_seconds": seconds, "live_share": live_share}

    def _at(self, table: str, links: Any) -> Any:
        return tf.gather(self.tables.arrays[table], links)

    def _route(self, request: Request) -> Any:
        ids, most_routes = request["links"], (2**31 - 1) // self.size
        message = f"links has {{}} positions, over the limit of {MAX_ROUTE_LINKS}. Split the route."
        ids = checks.refuse(ids, tf.shape(ids)[1] > MAX_ROUTE_LINKS, message, tf.shape(ids)[1])
        message = f"links has {{}} rows, over this network's limit of {most_routes}."
        ids = checks.refuse(ids, tf.shape(ids)[0] > most_routes, message, tf.shape(ids)[0])
        links = self.tables.links.require("links", ids, checks.length_mask(request, "length", "links"))
        if "nodes" not in self.tables.arrays:
            return links
        nodes = self._at("nodes", links)
        ends, starts = nodes[:, :-1, 1], nodes[:, 1:, 0]
        broken = (ends != starts) & (ends != 0) & (starts != 0)
        message = "links has a break: link {} does not start where link {} ends."
        return checks.refuse(links, broken, message, ids[:, 1:], ids[:, :-1])

    def _nearby(self, links: Any) -> Any:
        """`graph.nearby`."""
        near = tf.sort(tf.reshape(self._at("graph", links), [tf.shape(links)[0], -1]))
        near = tf.sort(tf.where(near == tf.pad(near, [(0, 0), (1, 0)])[:, :-1], 0, near))
        return near[:, -tf.reduce_max(tf.math.count_nonzero(near, 1, dtype=tf.int32)) :]

    def _traffic(self, request: Request, near: Any) -> Any:
        """The caller's traffic, which may be in any order and for other links too, in the order of `near`."""
        ids, mask = (
            request["traffic_links"],
            checks.length_mask(request, "traffic_length", "traffic_links", "traffic", least=0),
        )
        given = self.tables.links.require("traffic_links", ids, mask)
        traffic = checks.within(
            "traffic", tf.where(mask[..., None, None], request["traffic"], 0.0), 0, MAX_VALUE
        )
        stopped = tf.reduce_any((traffic[..., -1] > 0) & (tf.reduce_min(traffic[..., :-1], -1) <= 0), -1)
        traffic = checks.refuse(traffic, stopped, "traffic for link {} has records but a speed of 0.", ids)
        batch, width = tf.unstack(tf.shape(near))
        places = tf.minimum(tf.searchsorted(near, given), width - 1)
        wanted = mask & (tf.gather(near, places, batch_dims=1) == given)
        places = tf.where(wanted, places + width * tf.range(batch)[:, None], -1)
        times = tf.math.unsorted_segment_sum(tf.ones_like(places), places, batch * width)
        repeated = wanted & (tf.gather(times, tf.maximum(places, 0)) > 1)
        traffic = checks.refuse(traffic, repeated, "traffic_links holds link {} more than once.", ids)
        aligned = tf.math.unsorted_segment_sum(traffic, places, batch * width)
        return tf.reshape(aligned, [batch, width, SLOTS, len(STATISTICS)])

    def _driver(self, request: Request) -> Request:
        names = ("driver_links", "driver_seconds", "driver_minutes")
        mask = checks.length_mask(request, "driver_length", *names, least=0)
        seconds, minutes = (
            checks.within(name, tf.where(mask, request[name], tf.zeros_like(request[name])))
            for name in names[1:]
        )
        message = "driver_minutes holds {}, which is after the departure."
        return {
            "driver": self.tables.drivers.find(request["driver"], unknown=0),
            "driver_links": self.tables.links.require("driver_links", request["driver_links"], mask),
            "driver_seconds": seconds,
            "driver_minutes": checks.refuse(minutes, minutes > request["minute"][:, None], message, minutes),
        }


def _minute(request: Request) -> Any:
    return checks.within("minute", checks.minutes("minute", request["minute"]))


def _example(predictor: TravelTimePredictor) -> Arrays:
    """A request for the busiest turn, at the end of the fitted period, with its usual speeds as traffic."""
    memory, minute = predictor.memory, to_minutes([predictor.card.period[1]])
    turn = memory["turn_keys"][np.argsort(-memory["turn_counts"])[:1]]
    links = np.array([np.concatenate(unpacked(turn)) if len(turn) else [1]], np.int32)
    near = nearby(memory["graph"], links)
    traffic = np.ones((*near.shape, SLOTS, len(STATISTICS)), np.float32)
    traffic[..., :-1] = (memory["metres"][near] / usual_of(memory).at(near, minute)[0]).round(2)[
        ..., None, None
    ] + 0.01
    nothing = np.zeros((1, 1), np.int32)
    inputs = {"links": links, "minute": minute, "traffic_links": near, "traffic": traffic}
    inputs |= {
        "driver_links": nothing,
        "driver_minutes": nothing,
        "driver_seconds": nothing.astype(np.float32),
    }
    return predictor.schema.request(inputs, np.array([""]))
