"""The paths that a model assumes between junctions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from keras_st.data.clock import hour_slot
from keras_st.data.routes.ragged import spans, spread, starts_of
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.router import Router
from keras_st.inputs.travel_time.feed import recoding
from keras_st.inputs.travel_time.schema import RouteSchema

KEPT_LINKS = 2_000_000

UsualSeconds = Callable[[int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Legs:
    """The fastest paths between `ends[n, 2]` at `minutes[n]`.

    Attributes:
        sizes, links: What `Router.paths` gives.
        seconds, pace: Each path's cost to the router, and the network's seconds a metre at that time.
    """

    ends: np.ndarray
    minutes: np.ndarray
    sizes: np.ndarray
    links: np.ndarray
    seconds: np.ndarray
    pace: np.ndarray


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

    def legs(self, ends: np.ndarray, minutes: np.ndarray, usual: UsualSeconds) -> Legs:
        """The paths between `ends[n, 2]` junctions at each of `minutes`.

        `usual` gives the seconds on each of the model's links at a minute. A model of trip records knows
        only the paths that are fastest in free flow, so it keeps to those.
        """
        hours = hour_slot(minutes) * (not self.schema.free_flow)
        (sizes, starts), (seconds, pace) = np.zeros((2, len(ends)), int), np.zeros((2, len(ends)))
        found = [np.zeros(0, int)]
        for hour in np.unique(hours):
            rows = np.flatnonzero(hours == hour)
            router = self._routers.get(hour) or self._router(hour, usual(minutes[rows[0]]))
            (sizes[rows], links), pace[rows] = router.paths(ends[rows]), router.pace
            seconds[rows] = np.bincount(spread(sizes[rows])[0], router.seconds[links], len(rows))
            starts[rows] = sum(map(len, found)) + starts_of(sizes[rows])
            found.append(links)
        return Legs(ends, minutes, sizes, np.concatenate(found)[spans(starts, sizes)], seconds, pace)

    def _router(self, hour: int, usual: np.ndarray) -> Router:
        seconds = np.r_[np.inf, usual][self.codes]
        if self.schema.free_flow:
            seconds = np.where(self.codes > 0, self.roads.free_flow, np.inf)
        router = Router(self.roads, seconds)
        has_room = len(self._routers) * len(seconds) < KEPT_LINKS
        self._routers = (self._routers if has_room else {}) | {hour: router}
        return router


planner_of = lru_cache(maxsize=4)(Planner)
