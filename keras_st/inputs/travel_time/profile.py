"""What a travel-time model may know of its training trips."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from keras_st.data.clock import MINUTE
from keras_st.data.ids import Ids
from keras_st.data.routes.routes import STATISTICS, Paths, Routes
from keras_st.data.routes.usual import OwnShare, Usual
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.inputs.profile import InputSpecs, Profile
from keras_st.inputs.travel_time import graph
from keras_st.inputs.travel_time.feed import Feed
from keras_st.inputs.travel_time.memory import TURNS_PER_LINK, remembered, usual_of
from keras_st.inputs.travel_time.schema import SLOTS, RouteOptions, RouteSchema

MIN_DRIVER_TRIPS = 5


@dataclass(frozen=True, eq=False)
class RouteProfile(Profile):
    """The training trips' ids, graph and statistics, and the task's `options`."""

    training_inputs = ("own",)

    schema: RouteSchema
    data: Routes
    options: RouteOptions = field(default_factory=RouteOptions)

    @classmethod
    def from_data(
        cls, data: Routes, options: RouteOptions, trained: np.ndarray, seed: int, previous: Any, source: Any
    ) -> Self:
        routes = data
        trained = trained & routes.trips["whole"].to_numpy()
        if not trained.any():
            raise InputError("No whole trip is left to train on. Give more data, or a later until().")
        fresh = RouteSchema(Ids(), Ids() if options.driver and len(routes.drivers) else None)
        schema = _extended(previous.schema if previous else fresh, routes, trained)
        return cls(schema, routes, trained, seed, previous, options=options)

    @cached_property
    def paths(self) -> Paths:
        """The data's trips, in the schema's link codes."""
        return replace(self.data.paths, links=self._codes[self.data.paths.links])

    @cached_property
    def memory(self) -> Arrays:
        known, size = self.previous and self.previous.memory, len(self.schema.links) + 1
        return remembered(known, self.data.roads, self._codes[1:], size, self._training, self.options)

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.schema.links.codes(self.data.roads.ids.names)

    @property
    def _training(self) -> Paths:
        return self.paths.take(np.flatnonzero(self.trained))

    @property
    def usual(self) -> Usual:
        return usual_of(self.memory)

    @property
    def relations(self) -> list[int]:
        """How many neighbours each relation has in `memory["graph"]`, whose first column is the link."""
        widths = [*graph.FIRST_ORDER.values(), self.options.high_order]
        return [width for width in widths if width and self.options.graph]

    @property
    def typical(self) -> dict[str, float]:
        """The mean seconds of a `link` and a `route`, and the `pace` in seconds a metre, at the first fit."""
        return dict(zip(("link", "route", "pace"), self.memory["typical"].tolist(), strict=True))

    @property
    def turns(self) -> np.ndarray:
        """`[links + 1, 2, TURNS_PER_LINK]`: the links often taken next, and those turns' codes."""
        before, after = graph.unpacked(self.memory["turns"])
        codes = np.arange(1, len(before) + 1)
        table = graph.best(before, codes, -codes, len(self.memory["graph"]), TURNS_PER_LINK)
        return np.stack([np.r_[0, after][table], table], 1)

    @cached_property
    def feed(self) -> Feed:
        return Feed(self.schema, self.data, self.paths, self.data.drivers)

    @cached_property
    def own_share(self) -> OwnShare:
        start, end = self.data.period
        paths = self._training
        known = len(self.memory["counted"]) / len(paths)  # Above 1 when earlier fits saw other trips.
        return OwnShare(paths, known * (min(end, paths.departure[-1]) - start) / MINUTE)

    def input_specs(self) -> InputSpecs:
        """Links and drivers are codes, and 0 pads.

        `traffic_links` holds each route's links and their neighbours in ascending order, padding
        first. `traffic` and `own`, the part of `Usual`'s sums to leave out, follow that order.
        """
        codes = ((None,), "int32")
        specs: InputSpecs = {"links": codes, "minute": ((), "int32"), "traffic_links": codes}
        specs |= {"traffic": ((None, SLOTS, len(STATISTICS)), "float32"), "own": ((None, 4), "float32")}
        if self.schema.drivers is not None:
            specs |= {"driver": ((), "int32"), "driver_links": codes, "driver_minutes": codes}
            specs |= {"driver_seconds": ((None,), "float32")}
        return specs


def _extended(schema: RouteSchema, routes: Routes, trained: np.ndarray) -> RouteSchema:
    trips = np.bincount(routes.paths.driver[trained], minlength=len(routes.drivers) + 1)
    regulars = routes.drivers.names[1:][trips[1:] >= MIN_DRIVER_TRIPS]
    drivers = None if schema.drivers is None else schema.drivers.extended(regulars)
    return RouteSchema(schema.links.extended(routes.roads.ids.names[1:]), drivers)
