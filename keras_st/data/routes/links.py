"""Reading a table of links."""

from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.routes.lines import NUMBER, line_points
from keras_st.data.routes.roads import MAX_LINKS, NOMINAL_METRES, Roads, polyline_metres
from keras_st.data.tables import LAT, LON, Role, Source, read_table
from keras_st.data.tables.maps import read_map
from keras_st.errors import InputError, some

LINK = "(link|edge|segment|road(segment)?)(id)?"
ROLES = {
    "link": Role("id", LINK, "id", "fid|gid|objectid"),
    "from_node": Role("id", "(from|start|source|origin)node(id)?", "from|source", "u"),
    "to_node": Role("id", "(to|end|target|destination)node(id)?", "to|target", "v"),
    "length_m": Role("number", "length(m|meters|metres)?|met(er|re)s|distancem"),
    "lanes": Role("number", "(num)?lanes"),
    "width_m": Role("number", "width(m)?"),
    "speed_limit": Role("number", "speedlimit|maxspeed"),
    "road_class": Role("text", "road(class|type)|highway|fclass"),
    "oneway": Role("text", "oneway"),
    "signal": Role("text", "(traffic)?signals?"),
    "lon": Role("other", LON),
    "lat": Role("other", LAT),
    "geometry": Role("other", "(the)?geom(etry)?|wkt"),
}
MIN_METRES = 0.1


def read_links(source: Source, **options: Any) -> Roads:
    """The network in a table with one row for each directed link. `options` are `read_table`'s."""
    return to_roads(link_table(source, **options))


def link_table(source: Source, numbered: bool = False, **options: Any) -> pd.DataFrame:
    """The rows of a table or a map file. If they have no ids, they may be `numbered`."""
    features = read_map(source, options.get("encoding"), kind="LineString")
    if features is not None:
        source, options = features, options | {"encoding": None}
    roles = ROLES | {
        "link": Role("id", *(name.pattern for name in ROLES["link"].names), required=not numbered)
    }
    links = read_table(source, roles, **options).frame
    return links if "link" in links else links.assign(link=links.index)


def to_roads(links: pd.DataFrame) -> Roads:
    """The checked network of a `link_table`."""
    links = links.copy()
    if len(links) > MAX_LINKS:
        raise InputError(f"links has {len(links):,} rows, over the limit of {MAX_LINKS:,}. Crop the network.")
    if links["link"].hasnans or not links["link"].is_unique:
        faulty = links["link"][links["link"].isna() | links["link"].duplicated()]
        raise InputError(f"links has blank or repeated ids: {some(faulty)}. Give each direction its own id.")
    if nodes := [name for name in ("from_node", "to_node") if name in links]:
        if len(nodes) == 1:
            raise InputError(f"links has {nodes[0]} but not the other end. Name it with columns=.")
        _refuse(links, links[nodes].isna().any(axis=1), "lack a node")
    for name in {"oneway", "signal"} & set(links):
        links[name] = links[name].astype("str").str.lower().isin(["true", "yes", "1", "1.0", "t", "y"])
    links = _with_polylines(links)
    measured = polyline_metres(*lines) if (lines := Roads(links).polylines) else None
    if "length_m" not in links:
        links["length_m"] = NOMINAL_METRES if measured is None else measured
    elif measured is not None:
        links["length_m"] = links["length_m"].fillna(pd.Series(measured))
    _refuse(links, ~(links["length_m"] >= 0), "have a blank, unreadable or negative length")
    return Roads(links.assign(length_m=links["length_m"].clip(lower=MIN_METRES)))


def _with_polylines(links: pd.DataFrame) -> pd.DataFrame:
    """`lon` and `lat` as arrays, from lists or from a geometry. One point for each link is no polyline."""
    if "geometry" in links and any(len(line_points(cell)) > 1 for cell in links["geometry"][:50]):
        points = links.pop("geometry").map(line_points)
        lon, lat = points.map(lambda xy: xy[:, 0]), points.map(lambda xy: xy[:, 1])
    elif {"lon", "lat"} <= set(links):
        lon, lat = (links[axis].map(_numbers) for axis in ("lon", "lat"))
    else:
        return links.drop(columns=["lon", "lat"], errors="ignore")
    if lon.map(len).max() < 2:
        return links.drop(columns=["lon", "lat"], errors="ignore")
    _refuse(links, (lon.map(len) < 2) | (lon.map(len) != lat.map(len)), "lack two or more whole points")
    for values, most in ((lon, 180), (lat, 90)):
        if not (np.abs(np.concatenate(values.tolist())) <= most).all():
            outside = values.map(lambda line, most=most: not (np.abs(line) <= most).all())
            _refuse(links, outside, "have points that are not WGS84 longitude and latitude, in that order")
    return links.assign(lon=lon, lat=lat)


def _numbers(cell: Any) -> np.ndarray:
    return np.asarray(cell if np.ndim(cell) else NUMBER.findall(str(cell)), float)


def _refuse(links: pd.DataFrame, faulty: pd.Series, fault: str) -> None:
    if faulty.any():
        raise InputError(f"Links {some(links['link'][faulty])} {fault}. Mend them in the table of links.")
