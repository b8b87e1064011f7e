"""A road network as a table of directed links."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.earth import to_metres
from keras_st.data.ids import Ids
from keras_st.data.routes.ragged import spans, spread, starts_of
from keras_st.data.whereabouts import zone_at
from keras_st.errors import InputError

MAX_LINKS = 4_000_000
MAX_ROUTE_LINKS = 2_000
NOMINAL_METRES = 100.0
# Door-to-door speeds by OpenStreetMap's class of road. Only their ratios matter: they choose paths.
FREE_FLOW_KMH = {"motorway": 80, "trunk": 50, "primary": 40, "secondary": 35, "tertiary": 30, "living": 10}
SIDE_STREETS = ("residential", "unclassified", "service", "road")
SIDE_STREET_KMH = 22
MAP_MARGIN_DEGREES = 0.02


@dataclass(frozen=True, eq=False)
class Roads:
    """Links, with arrays by link code. Row 0 of each array is for code 0, which is no link.

    Attributes:
        links: `link` and `length_m` and, where known, `from_node`, `to_node`, `lanes`, `width_m`,
            `speed_limit`, `road_class`, `oneway`, `signal`, and the polylines `lon` and `lat`.
    """

    links: pd.DataFrame

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.links["link"])

    @cached_property
    def metres(self) -> np.ndarray:
        return np.r_[1, self.links["length_m"]].astype(np.float32)

    @cached_property
    def nodes(self) -> np.ndarray | None:
        """`[links + 1, 2]`: hashes of the ids of the nodes where each link starts and ends."""
        if "from_node" not in self.links:
            return None
        both = pd.concat([self.links["from_node"], self.links["to_node"]]).astype("str")
        hashes = pd.util.hash_pandas_object(both, index=False).to_numpy().view(np.int64)
        return np.r_[[[0, 0]], hashes.reshape(2, -1).T]

    @cached_property
    def junctions(self) -> np.ndarray | None:
        """`nodes`, numbered from 1."""
        return None if self.nodes is None else numbered(self.nodes)

    @cached_property
    def polylines(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Every link's `[lon, lat]` points end to end, and the start and size of each link's."""
        if "lon" not in self.links:
            return None
        sizes = self.links["lon"].map(len).to_numpy()
        points = np.column_stack([np.concatenate(self.links[axis].tolist()) for axis in ("lon", "lat")])
        return points, starts_of(sizes), sizes

    @cached_property
    def ends(self) -> np.ndarray:
        """`[links + 1, 2, (lon, lat)]`: where each link starts and ends."""
        points, first, sizes = self._lines
        return np.r_[np.zeros((1, 2, 2)), points[np.c_[first, first + sizes - 1]]]

    @cached_property
    def somewhere(self) -> pd.DataFrame | None:
        """`lon` and `lat` of a few places on the map, to find its clock by."""
        if self.polylines is None:
            return None
        return pd.DataFrame(self.ends[1 :: len(self.links) // 20 + 1, 0], columns=["lon", "lat"])

    @cached_property
    def timezone(self) -> str | None:
        return None if self.somewhere is None else zone_at(self.somewhere["lat"], self.somewhere["lon"])

    @cached_property
    def free_flow(self) -> np.ndarray:
        """The seconds on each link before any trip is seen: by its class, or else by its speed limit."""
        links = self.links.reindex(columns=["road_class", "speed_limit"])
        kinds = links["road_class"].astype("str").str.extract("([a-z]+)", expand=False)
        by_class = kinds.map(FREE_FLOW_KMH | dict.fromkeys(SIDE_STREETS, SIDE_STREET_KMH))
        by_limit = 0.7 * links["speed_limit"].where(links["speed_limit"] > 0)
        return np.r_[np.inf, 3.6 * self.metres[1:] / by_class.fillna(by_limit).fillna(SIDE_STREET_KMH)]

    @property
    def is_routable(self) -> bool:
        """Whether places can be found on it, and paths between them."""
        return "from_node" in self.links and "lon" in self.links

    @cached_property
    def is_bare(self) -> bool:
        """Whether nothing is known of the links but their ids."""
        return self.links.shape[1] == 2 and bool((self.metres[1:] == NOMINAL_METRES).all())

    def oriented(self, degrees: np.ndarray) -> np.ndarray:
        """`[n, (lon, lat)]`, with its axes swapped if only that puts it on the map."""
        low, high = self._bounds
        written, turned = (((low <= at) & (at <= high)).all(1).any() for at in (degrees, degrees[:, ::-1]))
        return degrees[:, ::-1] if turned and not written else degrees

    @property
    def _lines(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.polylines is None:
            raise InputError("These links have no positions. Give links= with polylines, or network=.")
        return self.polylines

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.ends[1:].min((0, 1)) - MAP_MARGIN_DEGREES, self.ends[1:].max((0, 1)) + MAP_MARGIN_DEGREES

    def segments(self, links: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The straight pieces of `links`: each one's place among them, its start and its step, in metres."""
        points, first, sizes = self._lines
        at = spans(first[links - 1], sizes[links - 1] - 1)
        starts, stops = (to_metres(points[each] - centre, centre[1]) for each in (at, at + 1))
        return spread(sizes[links - 1] - 1)[0], starts, stops - starts

    def breaks(self, links: np.ndarray, routes: np.ndarray) -> np.ndarray:
        """Which of `links` do not start where the one before, on the same route, ends."""
        broken = np.zeros(len(links), bool)
        if self.nodes is not None:
            both_here = (routes[1:] == routes[:-1]) & (links[1:] > 0) & (links[:-1] > 0)
            broken[1:] = both_here & (self.nodes[links[1:], 0] != self.nodes[links[:-1], 1])
        return broken


def bare_roads(ids: Any) -> Roads:
    return Roads(pd.DataFrame({"link": ids, "length_m": NOMINAL_METRES}))


def numbered(nodes: np.ndarray) -> np.ndarray:
    return pd.factorize(nodes.ravel())[0].reshape(nodes.shape)


def polyline_metres(points: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    steps = np.hypot(*to_metres(np.diff(points, axis=0), points[1:, 1]).T)
    along = np.r_[0, np.cumsum(steps)]
    return along[starts + sizes - 1] - along[starts]
