"""The roads of an OpenStreetMap file, as directed links between junctions."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_st.data.routes.links import read_links
from keras_st.data.routes.roads import Roads
from keras_st.data.tables.sources import readable
from keras_st.errors import InputError, require

MAIN = ("motorway", "trunk", "primary", "secondary", "tertiary")
DRIVABLE = (*MAIN, *(f"{kind}_link" for kind in MAIN), "unclassified", "residential", "living_street", "road")
ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")  # The most specific first.
CLOSED = {"no", "private", "agricultural", "forestry", "emergency", "military"}
SIDES = {1: "forward", -1: "backward"}
KMH_PER_MPH = 1.609
COLUMNS = ["link", "from_node", "to_node", "lon", "lat", "signal", "osm_way", "name", "road_class", "oneway"]


class Way(NamedTuple):
    id: int
    tags: dict[str, str]
    nodes: list[int]
    points: np.ndarray


def read_osm(path: Path) -> Roads:
    """The public roads for cars. A link's id is `way:from_node:to_node`, which outlives the file."""
    ways, signals = _ways_and_signals(path)
    uses = Counter(node for way in ways for node in way.nodes)
    rows = []
    for way in ways:
        directions, last = _directions(way.tags), len(way.nodes) - 1
        cuts = [at for at, node in enumerate(way.nodes) if uses[node] > 1 or at in (0, last)]
        for step in directions:
            about = way.id, way.tags.get("name"), way.tags["highway"], len(directions) == 1
            measures = _lanes(way.tags, step, len(directions)), _speed_limit(way.tags, step)
            for first, stop in pairwise(cuts):
                nodes, points = way.nodes[first : stop + 1][::step], way.points[first : stop + 1][::step]
                ends, signal = (nodes[0], nodes[-1]), not signals.isdisjoint(nodes[1:])
                rows.append(("{}:{}:{}".format(way.id, *ends), *ends, *points.T, signal, *about, *measures))
    if not rows:
        raise InputError(
            f"{path} has no roads for cars. Give an extract that includes highway ways and their nodes."
        )
    links = pd.DataFrame(rows, columns=[*COLUMNS, "lanes", "speed_limit"])
    repeat = links.groupby("link").cumcount()  # The two sides of a loop have the same ends.
    return read_links(
        links.assign(link=links["link"].where(repeat == 0, links["link"] + ":" + repeat.astype("str")))
    )


def _ways_and_signals(path: Path) -> tuple[list[Way], set[int]]:
    """Nodes are read in a pass of their own, since a file may list them after its ways."""
    osmium = require("osmium", "geo")
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()

    def tagged(kind: Any, *values: str) -> Any:
        wanted = osmium.filter.TagFilter(*(("highway", value) for value in values))
        return osmium.FileProcessor(path, kind).with_filter(locations).with_filter(wanted)

    with readable(str(path)):
        signals = {node.id for node in tagged(osmium.osm.NODE, "traffic_signals")}
        ways = [
            Way(
                way.id, tags, [node.ref for node in way.nodes], np.array([_place(node) for node in way.nodes])
            )
            for way in tagged(osmium.osm.WAY, *DRIVABLE)
            if _directions(tags := dict(way.tags)) and len(way.nodes) > 1
        ]
        # Editors give new nodes negative ids, which the index of locations cannot hold.
        if edited := [way for way in ways if min(way.nodes) < 0]:
            places = {
                node.id: _place(node) for node in osmium.FileProcessor(path, osmium.osm.NODE) if node.id < 0
            }
            for way in edited:
                way.points[:] = [places.get(*each) for each in zip(way.nodes, way.points, strict=True)]
    return [part for way in ways for part in _located_parts(way)], signals


def _place(node: Any) -> tuple[float, float]:
    return (node.location.lon, node.location.lat) if node.location.valid() else (np.nan, np.nan)


def _located_parts(way: Way) -> list[Way]:
    """A way that leaves the extract has nodes with no position, and falls into parts."""
    gaps = [-1, *np.flatnonzero(np.isnan(way.points[:, 0])), len(way.nodes)]
    parts = [slice(before + 1, after) for before, after in pairwise(gaps) if after - before > 2]
    return [way._replace(nodes=way.nodes[part], points=way.points[part]) for part in parts]


def _directions(tags: dict[str, str]) -> tuple[int, ...]:
    """Those that a car or taxi may always take. A reversible road has none, as its way changes."""
    implied = tags["highway"] == "motorway" or tags.get("junction") in ("roundabout", "circular")
    oneway = tags.get("oneway", "yes" if implied else "no")
    if oneway == "reversible" or tags.get("area") == "yes":
        return ()
    steps = (1,) if oneway in ("yes", "true", "1") else (-1,) if oneway in ("-1", "reverse") else (1, -1)
    return tuple(step for step in steps if _is_open(tags, step))


def _is_open(tags: dict[str, str], step: int) -> bool:
    access, taxis = _tag(tags, step, *ACCESS_KEYS), _tag(tags, step, "taxi", "psv")
    return taxis in ("yes", "designated", "permissive") or not set(re.split("; ?", access)) <= CLOSED


def _tag(tags: dict[str, str], step: int, *keys: str) -> str:
    """The value of the first of `keys`, for this direction or else for both."""
    return next((tags[name] for key in keys for name in (f"{key}:{SIDES[step]}", key) if name in tags), "")


def _lanes(tags: dict[str, str], step: int, directions: int) -> float:
    own, opposite, middle = (
        _number(tags.get(f"lanes:{side}", "")) for side in (SIDES[step], SIDES[-step], "both_ways")
    )
    total = _number(tags.get("lanes", "")) - np.nan_to_num(middle)
    return next((lanes for lanes in (own, total - opposite) if lanes > 0), total / directions)


def _speed_limit(tags: dict[str, str], step: int) -> float:
    limit = _tag(tags, step, "maxspeed")
    return _number(limit) * (KMH_PER_MPH if "mph" in limit else 1)


def _number(tag: str) -> float:
    return float(found[0]) if (found := re.match(r"\d+(\.\d+)?", tag)) else np.nan
