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
            measures = _lanes(way.tags, step, len(directions)), _speed_limit(way.tags)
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
    osmium, ways, signals = require("osmium", "geo"), [], set()
    wanted = osmium.filter.TagFilter(*(("highway", kind) for kind in (*DRIVABLE, "traffic_signals")))
    with readable(str(path)):
        for item in (
            osmium.FileProcessor(path, osmium.osm.NODE | osmium.osm.WAY).with_locations().with_filter(wanted)
        ):
            if item.is_node():
                signals.add(item.id)
            elif item.tags["highway"] in DRIVABLE and _open_to_cars(item.tags):
                ways += _located_parts(item)
    return ways, signals


def _open_to_cars(tags: Any) -> bool:
    access = next((tags[key] for key in ("motorcar", "motor_vehicle", "access") if key in tags), "yes")
    return tags.get("area") != "yes" and (
        access not in ("no", "private") or "yes" in (tags.get("taxi"), tags.get("psv"))
    )


def _located_parts(way: Any) -> list[Way]:
    """A way that leaves the extract has nodes with no position, and falls into parts."""
    parts: list[list[tuple[int, float, float]]] = [[]]
    for node in way.nodes:
        if node.location.valid():
            parts[-1].append((node.ref, node.lon, node.lat))
        else:
            parts.append([])
    return [
        Way(way.id, dict(way.tags), [node[0] for node in part], np.array([node[1:] for node in part]))
        for part in parts
        if len(part) > 1
    ]


def _directions(tags: dict[str, str]) -> tuple[int, ...]:
    implied = tags["highway"] == "motorway" or tags.get("junction") in ("roundabout", "circular")
    oneway = tags.get("oneway", "yes" if implied else "no")
    return (1,) if oneway in ("yes", "true", "1") else (-1,) if oneway in ("-1", "reverse") else (1, -1)


def _lanes(tags: dict[str, str], step: int, directions: int) -> float:
    own = tags.get("lanes:forward" if step > 0 else "lanes:backward")
    return _number(own) if own else _number(tags.get("lanes", "")) / directions


def _speed_limit(tags: dict[str, str]) -> float:
    limit = tags.get("maxspeed", "")
    return _number(limit) * (KMH_PER_MPH if "mph" in limit else 1)


def _number(tag: str) -> float:
    return float(found[0]) if (found := re.match(r"\d+", tag)) else np.nan
