"""A road network as a table of directed links."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from keras_st.data.earth import METRES_PER_DEGREE
from keras_st.data.ids import Ids
from keras_st.data.routes.ragged import starts_of

MAX_LINKS = 4_000_000
MAX_ROUTE_LINKS = 2_000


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

    def breaks(self, links: np.ndarray, routes: np.ndarray) -> np.ndarray:
        """Which of `links` do not start where the one before, on the same route, ends."""
        broken = np.zeros(len(links), bool)
        if self.nodes is not None:
            both_here = (routes[1:] == routes[:-1]) & (links[1:] > 0) & (links[:-1] > 0)
            broken[1:] = both_here & (self.nodes[links[1:], 0] != self.nodes[links[:-1], 1])
        return broken


def numbered(nodes: np.ndarray) -> np.ndarray:
    return pd.factorize(nodes.ravel())[0].reshape(nodes.shape)


def to_metres(degrees: np.ndarray, latitude: float | np.ndarray) -> np.ndarray:
    """`[..., (lon, lat)]` as metres east and north, true to scale at `latitude`."""
    east = degrees[..., 0] * np.cos(np.radians(latitude))
    return METRES_PER_DEGREE * np.stack([east, degrees[..., 1]], axis=-1)


def polyline_metres(points: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    steps = np.hypot(*to_metres(np.diff(points, axis=0), points[1:, 1]).T)
    along = np.r_[0, np.cumsum(steps)]
    return along[starts + sizes - 1] - along[starts]
