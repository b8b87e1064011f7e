"""Timing paths with a model that is here or on a server."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from keras_st.data.ids import Ids
from keras_st.data.routes.ragged import spans
from keras_st.data.routes.routes import Paths, Routes
from keras_st.data.routes.usual import on_route
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time.batches import by_length, with_nothing_left_out
from keras_st.inputs.travel_time.feed import Feed
from keras_st.inputs.travel_time.graph import nearby
from keras_st.inputs.travel_time.memory import usual_of
from keras_st.inputs.travel_time.schema import RouteSchema
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.predictor import DEFAULT_SIGNATURE
from keras_st.tasks.travel_time.speeds import Speeds


@dataclass(frozen=True, eq=False)
class Timed:
    """`seconds` and `live_share` for each route, and `link_seconds` and `live` for each of their links."""

    seconds: np.ndarray
    live_share: np.ndarray
    link_seconds: np.ndarray
    live: np.ndarray


@dataclass(frozen=True, eq=False)
class Local:
    """The export's three signatures, in link codes, from the estimator and its tables."""

    schema: RouteSchema
    estimator: Estimator
    memory: Arrays

    def neighbours(self, links: np.ndarray) -> np.ndarray:
        return nearby(self.memory["graph"], links)

    def usual(self, minute: int) -> np.ndarray:
        return usual_of(self.memory).everywhere(minute)

    def time(self, inputs: Arrays, drivers: np.ndarray) -> Arrays:
        seconds = np.asarray(self.estimator(with_nothing_left_out(inputs)), np.float32)
        metres = self.memory["metres"][inputs["links"]] * (inputs["links"] > 0)
        return {"link_seconds": seconds, "live_share": (metres * _is_live(inputs)).sum(1) / metres.sum(1)}


@dataclass(frozen=True, eq=False)
class Served:
    """The same three from a server, which takes ids as text."""

    schema: RouteSchema
    server: Callable[[Arrays, str], Arrays]

    def neighbours(self, links: np.ndarray) -> np.ndarray:
        reply = self.server(self.schema.named("links", "length", links), "neighbours")
        return self.schema.coded(reply, "traffic_links", "traffic_length")[:, ::-1]

    def usual(self, minute: int) -> np.ndarray:
        return self.server({"minute": np.array([minute], np.int32)}, "usual")["link_seconds"][0]

    def time(self, inputs: Arrays, drivers: np.ndarray) -> Arrays:
        reply = self.server(self.schema.request(inputs, drivers), DEFAULT_SIGNATURE)
        # A server that batches requests pads its reply to the longest route among them.
        return reply | {"link_seconds": reply["link_seconds"][:, : inputs["links"].shape[1]]}


def time_paths(
    model: Local | Served, routes: Routes, paths: Paths, drivers: Ids, speeds: Speeds | None = None
) -> Timed:
    """`paths` in the traffic of `routes`. `drivers` has the ids for their driver codes."""
    seconds, live = np.zeros(len(paths.links)), np.zeros(len(paths.links), bool)
    live_share = np.zeros(len(paths))
    if groups := [(rows, links, model.neighbours(links)) for rows, links in by_length(paths)]:
        wanted = np.concatenate([near.ravel() for *_, near in groups])
        feed = Feed(model.schema, routes, paths, drivers, wanted)
    for rows, links, near in groups:
        inputs = feed.inputs(rows, links, near)
        time = partial(model.time, drivers=drivers.names[paths.driver[rows]])
        reply = speeds.timed(inputs, time) if speeds else time(inputs)
        items, used = spans(paths.start[rows], paths.size[rows]), links > 0
        seconds[items], live[items] = reply["link_seconds"][used], _is_live(inputs)[used]
        live_share[rows] = reply["live_share"]
    return Timed(paths.totals(seconds), live_share, seconds, live)


def _is_live(inputs: Arrays) -> np.ndarray:
    return on_route(inputs, inputs["traffic"][..., -1]).sum(-1) > 0
