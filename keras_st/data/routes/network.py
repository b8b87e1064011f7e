"""Reading a map to lay trips on: OpenStreetMap, a map file or a table of links."""

import os
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from keras_st.data.earth import to_metres
from keras_st.data.routes.links import link_table, to_roads
from keras_st.data.routes.osm import read_osm
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import link_keys
from keras_st.data.tables import Source, find_files
from keras_st.errors import InputError, some

MEETING_METRES = 25
FLAWED_SHARE = 0.01
NODE_DECIMALS = 6


def read_network(source: Source, **options: Any) -> Roads:
    """Directed links with nodes and polylines. `options` are `read_table`'s."""
    if isinstance(source, str | os.PathLike) and re.search(r"\.(pbf|osm(\.gz|\.bz2)?)$", str(source), re.I):
        first, *others = find_files(source)
        if others:
            raise InputError(
                f"network={source!r} names several maps. Merge them first, as with `osmium merge`."
            )
        return read_osm(first)
    links = link_table(source, numbered=True, **options)
    roads = to_roads(links)
    if roads.polylines is None:
        raise InputError("network= needs a polyline for each link: a geometry, or lists lon and lat.")
    if roads.nodes is None:
        roads = _joined_at_ends(roads)
    _check_meeting(roads)
    return _directed(roads, links["oneway"].str.lower()) if "oneway" in links else roads


def have_reverse(roads: Roads) -> np.ndarray:
    """Which links have another between the same nodes, the other way."""
    assert roads.junctions is not None
    start, end = roads.junctions[1:].T
    return np.isin(link_keys(end, start), link_keys(start, end))


def _joined_at_ends(roads: Roads) -> Roads:
    """With a node wherever lines end, named by its position so that it outlives the file."""
    lon, lat = np.char.mod(f"%.{NODE_DECIMALS}f", roads.ends[1:]).T
    start, end = lon + "," + lat
    roads = Roads(roads.links.assign(from_node=start, to_node=end))
    assert roads.junctions is not None
    size = roads.junctions.max() + 1
    graph = sparse.csr_array((np.ones(len(start)), tuple(roads.junctions[1:].T)), (size, size))
    if (share := np.bincount(connected_components(graph)[1][1:]).max() / (size - 1)) < 0.5:
        raise InputError(
            f"network= has no nodes, and its lines seldom meet at their ends: at most {share:.0%} are "
            "connected. Split them at junctions, name from_node and to_node, or give an OpenStreetMap file."
        )
    return roads


def _check_meeting(roads: Roads) -> None:
    assert roads.junctions is not None
    nodes, degrees = roads.junctions[1:].ravel(), roads.ends[1:].reshape(-1, 2)
    usual = pd.DataFrame(degrees).groupby(nodes).transform("median").to_numpy()
    apart = np.hypot(*to_metres(degrees - usual, degrees[:, 1]).T).reshape(-1, 2).max(1) > MEETING_METRES
    if apart.mean() > FLAWED_SHARE:
        raise InputError(
            f"The polylines of joined links do not meet, as at links {some(roads.links['link'][apart])}. "
            "Each must run from its from_node to its to_node. If the nodes are opposite to the geometry, "
            "swap them with columns={'from_node': ..., 'to_node': ...}."
        )


def _directed(roads: Roads, oneway: pd.Series) -> Roads:
    """Links turned to the way that they are driven, and with a twin where two-way roads are stored once."""
    # Where B stands for both ways, F and T are "from" and "to", and not false and true.
    lettered = oneway.eq("b").any()
    backward = oneway.isin(["-1", "reverse", "tf", *["t"] * int(lettered)]).to_numpy()
    forward = oneway.isin(["ft", *["f"] * int(lettered)]).to_numpy()
    links = roads.links.assign(oneway=roads.links["oneway"] | forward | backward)
    if backward.any():
        links = pd.concat([links[~backward], _turned(links[backward])]).sort_index()
    lone = ~links["oneway"].to_numpy() & ~have_reverse(roads)
    if 2 * lone.sum() <= (~links["oneway"]).sum():
        return Roads(links)
    links = links.astype({"link": "str"})
    if "lanes" in links:
        links["lanes"] = links["lanes"].mask(lone, links["lanes"] / 2)
    twins = _turned(links[lone])
    return to_roads(pd.concat([links, twins.assign(link=twins["link"] + ":reverse")], ignore_index=True))


def _turned(links: pd.DataFrame) -> pd.DataFrame:
    lines = {axis: links[axis].map(lambda line: line[::-1]) for axis in ("lon", "lat")}
    return links.assign(from_node=links["to_node"], to_node=links["from_node"], **lines)
