"""The fastest paths between places."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from keras_st.data.earth import to_metres
from keras_st.data.routes.ragged import runs, spans, starts_of
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import link_keys
from keras_st.errors import InputError

REACH_METRES = 1_000
# A search first looks only as far as this many times the straight line, at the network's median pace.
FIRST_REACH = 2.5
SEARCH_VALUES = 2_000_000


class Junctions:
    """Where a network's junctions are, and which is nearest to a place."""

    def __init__(self, roads: Roads) -> None:
        if roads.junctions is None or roads.polylines is None:
            raise InputError(
                "Finding a route between places needs links with nodes and polylines. Read the routes with "
                "such links= or with network=."
            )
        start, end = roads.junctions.T
        self.degrees = np.zeros((roads.junctions.max() + 1, 2))
        self.degrees[roads.junctions] = roads.ends
        self.latitude = roads.polylines[0][:, 1].mean()
        self.places = to_metres(self.degrees, self.latitude)
        turns = sparse.csr_array((np.ones(len(start)), (start, end)), (len(self.places),) * 2)
        parts = connected_components(turns, connection="strong")[1]
        # Prefer junctions that can all reach each other, unless most cannot, as on one-way corridors.
        core = parts == np.bincount(parts).argmax()
        self.usable = np.flatnonzero(core[1:]) + 1 if core.mean() > 0.5 else np.arange(1, len(parts))
        self.tree = KDTree(self.places[self.usable])

    def nearest(self, degrees: np.ndarray) -> np.ndarray:
        """The junction nearest each of `[..., (lon, lat)]`; 0 if none is within `REACH_METRES`."""
        places = to_metres(np.nan_to_num(degrees, nan=1e3).clip(-1e3, 1e3), self.latitude)
        return np.r_[self.usable, 0][self.tree.query(places, distance_upper_bound=REACH_METRES)[1]]


junctions_of = lru_cache(maxsize=4)(Junctions)


class Router:
    """Finds the paths that take the fewest `seconds`: one for each link code, infinite if unusable.

    Attributes:
        pace: The links' median seconds a metre.
    """

    def __init__(self, roads: Roads, seconds: np.ndarray) -> None:
        self.places, self.seconds = junctions_of(roads).places, seconds
        assert roads.junctions is not None
        start, end = roads.junctions.T
        keys = link_keys(start, end)
        order = np.lexsort([seconds, keys])
        links = order[runs(keys[order])[0]]  # Of parallel links, the quickest.
        self.links = links = links[np.isfinite(seconds[links]) & (links > 0)]
        self.keys = keys[links]
        self.pace = float(np.median(seconds[links] / roads.metres[links])) if len(links) else np.nan
        cells = start[links].astype(np.int32), end[links].astype(np.int32)
        self.graph = sparse.csr_array((seconds[links].astype(float), cells), (len(self.places),) * 2)

    def paths(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The size of the path between each of `[n, 2]` junctions, 0 if none, and all links end to end."""
        metres = np.hypot(*(self.places[ends[:, 0]] - self.places[ends[:, 1]]).T)
        limits = np.nan_to_num(FIRST_REACH * self.pace * (metres + 200))
        sizes, starts, found = np.zeros(len(ends), int), np.zeros(len(ends), int), [np.zeros(0, int)]
        for limit in (limits, np.full(len(ends), np.inf)):
            rows = np.flatnonzero((sizes == 0) & (ends[:, 0] != ends[:, 1]) & ends.all(1))
            origins, each = np.unique(ends[rows, 0], return_inverse=True)
            # Origins are searched together, so those with a like reach share a search.
            reach = np.zeros(len(origins))
            np.maximum.at(reach, each, limit[rows])
            rank = np.argsort(np.argsort(reach))[each] // min(64, 1 + SEARCH_VALUES // len(self.places))
            order = np.argsort(rank, kind="stable")
            for first, count in zip(*runs(rank[order]), strict=True):
                group = rows[order[first : first + count]]
                sizes[group], links = self._search(ends[group], limit[group].max())
                starts[group] = sum(map(len, found)) + starts_of(sizes[group])
                found.append(links)
        return sizes, np.concatenate(found)[spans(starts, sizes)]

    def _search(self, ends: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
        origins, each = np.unique(ends[:, 0], return_inverse=True)
        before = dijkstra(self.graph, indices=origins, return_predecessors=True, limit=limit)[1].clip(0)
        back = [ends[:, 1]]
        while back[-1].any():
            back.append(before[each, back[-1]])
        nodes = np.array(back[::-1]).T
        used = nodes[:, :-1] > 0
        return used.sum(1), self.links[
            np.searchsorted(self.keys, link_keys(nodes[:, :-1], nodes[:, 1:])[used])
        ]
