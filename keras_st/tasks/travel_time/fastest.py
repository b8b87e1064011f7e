"""The fastest path between two places."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from keras_st.data.clock import hour_slot, to_minutes
from keras_st.data.routes.ragged import runs
from keras_st.data.routes.roads import Roads, to_metres
from keras_st.data.routes.routes import link_keys
from keras_st.errors import InputError
from keras_st.tasks.travel_time.requests import Requests

REACH_METRES = 1_000


def routed(requests: Requests, roads: Roads, link_seconds: Callable[[int], np.ndarray]) -> Requests:
    """`requests`, with links for those that give coordinates.

    Each goes from the junction nearest its origin to the one nearest its destination, by the
    `link_seconds` at its minute of departure: one for each link code of `roads`, infinite if unusable.
    """
    rows = np.flatnonzero([links is None for links in requests.links])
    if not len(rows):
        return requests
    router = _router(roads)
    metres, junctions = router.nearest(np.nan_to_num(requests.ends))
    asked = np.isin(np.arange(len(junctions)), rows)
    requests.refuse(
        asked & (metres.max(1) > REACH_METRES),
        f"starts or ends over {REACH_METRES:,} m from any junction. Check which is latitude and longitude.",
    )
    requests.refuse(asked & (junctions[:, 0] == junctions[:, 1]), "starts and ends at the same junction.")
    minutes = to_minutes(requests.departure)
    for hour in np.unique(hour_slot(minutes[rows])):
        group = rows[hour_slot(minutes[rows]) == hour]
        paths = router.paths(link_seconds(minutes[group[0]]), junctions[group])
        requests = requests.with_links(group, [roads.ids.names[path].tolist() for path in paths])
    requests.refuse(
        np.array([not links for links in requests.links]) & asked,
        "has no path over links that the model knows. update() the predictor with this network.",
    )
    return requests


class _Router:
    def __init__(self, roads: Roads) -> None:
        if roads.junctions is None or roads.polylines is None:
            raise InputError(
                "Requests by coordinates need links with nodes and polylines. Read the routes with such "
                "links= or with network=, or give each request its links."
            )
        self.start, self.end = roads.junctions.T
        self.shape = (roads.junctions.max() + 1,) * 2
        points, first, sizes = roads.polylines
        places = np.zeros((self.shape[0], 2))
        places[self.start[1:]], places[self.end[1:]] = points[first], points[first + sizes - 1]
        turns = sparse.csr_array((np.ones(len(self.start)), (self.start, self.end)), self.shape)
        parts = connected_components(turns, connection="strong")[1]
        # Prefer junctions that can all reach each other, unless most cannot, as on one-way corridors.
        core = parts == np.bincount(parts).argmax()
        self.junctions = np.flatnonzero(core[1:]) + 1 if core.mean() > 0.5 else np.arange(1, len(places))
        self.latitude = points[:, 1].mean()
        self.tree = KDTree(to_metres(places[self.junctions], self.latitude))

    def nearest(self, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        metres, found = self.tree.query(to_metres(degrees, self.latitude))
        return metres, self.junctions[found]

    def paths(self, seconds: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
        keys = link_keys(self.start, self.end)
        order = np.lexsort([seconds, keys])
        links = order[runs(keys[order])[0]]  # Of parallel links, the quickest.
        links = links[np.isfinite(seconds[links])]
        graph = sparse.csr_array((seconds[links], (self.start[links], self.end[links])), self.shape)
        paths, keys = [], keys[links]
        for origin, destination in ends:
            before = dijkstra(graph, indices=origin, return_predecessors=True)[1]
            back = [destination]
            while before[back[-1]] >= 0:
                back.append(before[back[-1]])
            nodes = np.array(back[::-1])
            paths.append(links[np.searchsorted(keys, link_keys(nodes[:-1], nodes[1:]))])
        return paths


_router = lru_cache(maxsize=1)(_Router)
