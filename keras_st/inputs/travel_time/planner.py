"""The paths that a model assumes between junctions, and how much longer drivers' own take."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from keras_st.data.clock import hour_slot
from keras_st.data.routes.ragged import spans, starts_of
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.router import Router
from keras_st.data.routes.routes import Evidence, Paths
from keras_st.data.routes.usual import Usual
from keras_st.inputs.travel_time.feed import recoding
from keras_st.inputs.travel_time.schema import RouteSchema

KEPT_LINKS = 2_000_000
DETOUR_TRIPS = 2_000
# Round trips and wrong turns say little about the usual drive.
DETOUR_TRIM = 0.2

UsualSeconds = Callable[[int], np.ndarray]


@dataclass(eq=False)
class Planner:
    """A model on a map. Its paths keep to links that `schema` knows, and are in the codes of `roads`."""

    schema: RouteSchema
    roads: Roads
    _routers: dict[int, Router] = field(default_factory=dict)

    @property
    def codes(self) -> np.ndarray:
        """The model's code for each of the map's."""
        return recoding(self.roads.ids, self.schema.links)

    def paths(self, ends: np.ndarray, minutes: np.ndarray, usual: UsualSeconds) -> tuple[np.ndarray, ...]:
        """`Router.paths` at each of `minutes`, then the network's pace at each.

        `usual` gives the seconds on each of the model's links at a minute. A model of trip records knows
        only the paths that are fastest in free flow, so it keeps to those.
        """
        hours = hour_slot(minutes) * (not self.schema.free_flow)
        sizes, starts, pace = np.zeros(len(ends), int), np.zeros(len(ends), int), np.zeros(len(ends))
        found = [np.zeros(0, int)]
        for hour in np.unique(hours):
            rows = np.flatnonzero(hours == hour)
            router = self._routers.get(hour) or self._router(hour, usual(minutes[rows[0]]))
            (sizes[rows], links), pace[rows] = router.paths(ends[rows]), router.pace
            starts[rows] = sum(map(len, found)) + starts_of(sizes[rows])
            found.append(links)
        return sizes, np.concatenate(found)[spans(starts, sizes)], pace

    def _router(self, hour: int, usual: np.ndarray) -> Router:
        seconds = np.r_[np.inf, usual][self.codes]
        if self.schema.free_flow:
            seconds = np.where(self.codes > 0, self.roads.free_flow, np.inf)
        router = Router(self.roads, seconds)
        has_room = len(self._routers) * len(seconds) < KEPT_LINKS
        self._routers = (self._routers if has_room else {}) | {hour: router}
        return router


planner_of = lru_cache(maxsize=4)(Planner)


def detour_sums(planner: Planner, driven: Paths, usual: Usual) -> np.ndarray:
    """The sum and the count of the logs of usual time on a trip's own path over that on the fastest.

    `driven` is in the model's codes. A sample stands for all of its trips.
    """
    roads, rows = planner.roads, np.flatnonzero(driven.evidence != Evidence.ENDS)
    if planner.schema.free_flow or not roads.is_routable or not len(rows):
        return np.zeros(2)
    trips = driven.take(rows[:: 1 + len(rows) // DETOUR_TRIPS])
    nodes = np.zeros((len(usual.rows), 2), int)
    nodes[planner.codes] = roads.junctions
    ends = np.c_[nodes[trips.links[trips.start], 0], nodes[trips.links[trips.start + trips.size - 1], 1]]
    sizes, links, _ = planner.paths(ends, trips.minute, usual.everywhere)

    def seconds(sizes: np.ndarray, links: np.ndarray) -> np.ndarray:
        trip = np.repeat(np.arange(len(trips)), sizes)
        return np.bincount(trip, usual.at(links[:, None], trips.minute[trip])[0][:, 0], len(trips))

    ratios = seconds(trips.size, trips.links)[sizes > 0] / seconds(sizes, planner.codes[links])[sizes > 0]
    trimmed = int(DETOUR_TRIM * len(ratios))
    logs = np.sort(np.log(ratios))[trimmed : len(ratios) - trimmed]
    return len(rows) * np.array([logs.mean(), 1]) if len(logs) else np.zeros(2)
