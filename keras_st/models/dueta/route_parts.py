"""The parts that the travel-time networks share: the features going in, and the link times coming out."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from keras_st.data.clock import HOUR_SLOTS
from keras_st.data.routes.usual import ALL_DAY
from keras_st.errors import check_choice, check_widths
from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.layers.base import Join, Table
from keras_st.layers.calendar import Calendar, HourSlots
from keras_st.layers.route_losses import RouteLoss
from keras_st.layers.sequences import Pick
from keras_st.models.dueta.link_features import PooledTraffic, SlotTraffic, UsualTimes
from keras_st.models.dueta.route_features import DriverPace, RouteShape, ToSeconds, Turns, Unpadded
from keras_st.models.dueta.route_graph import Neighbourhood

ID_UNITS = 16
HALF_TRUST_TRAVERSALS = 3_000


class RouteFeatures:
    """A model's inputs, and the tensors that its network starts from.

    Nodes are the `K` links on and around a route. Each is described once, however many of the `L`
    route links it neighbours.

    Attributes:
        published: Whether `features` asks for DuETA's published inputs, output and loss.
        inputs: The model's inputs.
        places, neighbours, codes: What `Neighbourhood` gives.
        static: The nodes' id embeddings and attributes, as a list of `[B, K, features]`.
        usual, speed, history: What `UsualTimes` gives for the nodes.
        live: The nodes' `PooledTraffic`.
    """

    def __init__(self, profile: RouteProfile, features: str = "relative") -> None:
        check_choice("features", features, ("relative", "published"))
        self.profile, self.published, memory = profile, features == "published", profile.memory
        self.inputs = inputs = profile.inputs()
        nodes = inputs["traffic_links"]
        self.places, self.neighbours, self.codes = Neighbourhood.of(profile)(inputs["links"], nodes)
        identity = _embedding(len(memory["tally"]), ID_UNITS, "link_id")(
            Table.of(memory["rows"], name="link_rows")(nodes)
        )
        self.static = [identity, Table.of(memory["attributes"], name="link_attributes")(nodes)]
        self.usual_times = UsualTimes.of(profile)
        self.usual, self.speed, self.history = self.usual_times(nodes, inputs["minute"], inputs["own"])
        self.live = PooledTraffic(name="live_traffic")(inputs["traffic"], self.speed)

    def on_route(self, nodes: Any) -> Any:
        """`[B, K, ...]` as `[B, L, ...]`, with zeros on padding."""
        return self.unpadded(Pick()(nodes, self.places))

    def unpadded(self, values: Any) -> Any:
        return Unpadded()(values, self.inputs["links"])

    def departure(self, units: int) -> list[Any]:
        """Embeddings `[B, 1, units]` of the hour and of any driver."""
        found = [_embedding(HOUR_SLOTS, units, "hour")(HourSlots()(self.inputs["minute"][:, None]))]
        if (drivers := self.profile.schema.drivers) is not None:
            found.append(_embedding(len(drivers) + 1, units, "driver_id")(self.inputs["driver"][:, None]))
        return found

    @property
    def lasting(self) -> list[Any]:
        """What is known of the nodes beside their traffic."""
        return self.static if self.published else [*self.static, self.history]

    def slot_traffic(self) -> Any:
        """`[B, K, slots, 5]`: the nodes' traffic against their usual times or, if `published`, as speeds."""
        if self.published:
            return SlotTraffic(self.profile.typical["pace"])(self.inputs["traffic"])
        return SlotTraffic()(self.inputs["traffic"], self.speed)

    def published_nodes(self, units: int, *extra: Any) -> Any:
        """`[B, K, units]`: the paper's node states, from traffic, the departure and any `extra`."""
        known = Join()([*self.static, *extra, _flattened(self.slot_traffic())])
        return layers.Dense(units)(known) + layers.Add()(self.departure(units))

    def route_links(self, units: int, route_aware: bool = True) -> Any:
        """`[B, L, units]`: all that is known of each route link by itself, of the route and of the driver."""
        if self.published:
            return self.on_route(self.published_nodes(units))
        profile, inputs, links = self.profile, self.inputs, self.inputs["links"]
        usual, speed, live = (self.on_route(nodes) for nodes in (self.usual, self.speed, self.live))
        shapes = Table.of(profile.memory["shapes"], name="link_shapes")(links)
        position, angles, totals = RouteShape(**profile.typical)(usual, speed, shapes, live)
        turns = _embedding(len(profile.memory["turns"]) + 1, ID_UNITS, "turn_id")(Turns.of(profile)(links))
        slots = SlotTraffic()(Pick()(inputs["traffic"], self.places), speed)
        own = [_flattened(turns), *(Pick()(nodes, self.places) for nodes in self.lasting)]
        own += [live, angles, _flattened(slots), *[position] * route_aware]

        context = [layers.Reshape((1, -1))(Calendar(3)(inputs["minute"])), *[totals] * route_aware]
        if profile.schema.drivers is not None:
            driven, seconds, minutes = (inputs[f"driver_{name}"] for name in ("links", "seconds", "minutes"))
            expected = self.usual_times(driven, minutes)[0]
            pace = DriverPace(1.5 * profile.typical["route"])
            context.append(pace(driven, seconds, expected, minutes, inputs["minute"]))
        context = layers.Dense(2 * units, "relu", name="context")(Join()(context))
        context = layers.Dense(units, name="context_out")(context)
        return layers.Dense(units, name="link")(Join()(own)) + layers.Add()([context, *self.departure(units)])

    def model(self, hidden: Any, head_units: Sequence[int], name: str) -> keras.Model:
        """The compiled model whose MLP turns `hidden[B, L, features]` into link times.

        It starts at the usual times and learns a factor on them, unless `published`. A network
        memorises a small history, so there its predictions are drawn back towards the usual times.
        """
        check_widths("head_units", head_units)
        for units in head_units:
            hidden = layers.Dense(units, "relu")(hidden)
        if self.published:
            seconds = ToSeconds(self.profile.typical["link"])(layers.Dense(1)(hidden))
        else:
            seen = float(self.profile.usual.tally[:, ALL_DAY, 1].sum())
            seconds = ToSeconds(trust=seen / (seen + HALF_TRUST_TRAVERSALS))(
                layers.Dense(1, kernel_initializer="zeros")(hidden), self.on_route(self.usual)
            )
        model = keras.Model(self.inputs, self.unpadded(seconds), name=name)
        model.compile(loss=RouteLoss.of(self.profile, balanced=not self.published))
        return model


def _flattened(values: Any) -> Any:
    """`[B, L, rows, columns]` as `[B, L, rows * columns]`."""
    return layers.Reshape((-1, values.shape[2] * values.shape[3]))(values)


def _embedding(size: int, units: int, name: str) -> layers.Embedding:
    return layers.Embedding(size, units, keras.initializers.RandomNormal(stddev=0.02), name=name)
