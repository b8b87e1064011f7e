"""A line of points in one cell: WKT, GeoJSON, a list of pairs or a shape."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_st.data.tables import LAT, LON
from keras_st.data.tables.maps import to_shapes
from keras_st.data.tables.roles import plain_name
from keras_st.errors import require

NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?")
NO_POINTS = np.zeros((0, 2))
FIRST_POINT = re.compile(
    rf"{NUMBER.pattern}(?:(?:\s*,\s*{NUMBER.pattern})+(?=\s*[\])])|(?: +{NUMBER.pattern})+)"
)


def line_points(cell: Any, latitude_first: bool = False) -> np.ndarray:
    """`[points, (lon, lat)]`, and no points for a cell that holds none.

    `latitude_first` is the order of bare pairs. WKT, GeoJSON and named coordinates have their own.
    """
    if isinstance(cell, bytes) or hasattr(cell, "geom_type"):
        shapely, shape = require("shapely", "geo"), to_shapes([cell])[0] if isinstance(cell, bytes) else cell
        is_parted = shape.geom_type == "MultiLineString"
        return shapely.get_coordinates(shapely.line_merge(shape, directed=True) if is_parted else shape)
    if isinstance(cell, Mapping) and "coordinates" in cell:
        return line_points(cell["coordinates"])
    if isinstance(cell, str) and "{" in cell:
        try:
            return line_points(json.loads(cell.replace("'", '"')))
        except ValueError:
            return NO_POINTS
    if isinstance(cell, str):
        latitude_first &= not re.search("point|linestring", cell, re.IGNORECASE)
        points = _written(cell)
    else:
        points = _listed([cell] if isinstance(cell, Mapping) else cell, latitude_first)
    return points[:, ::-1] if latitude_first else points


def _written(text: str) -> np.ndarray:
    text = re.sub(r"^SRID=\d+;", "", text)
    first, numbers = FIRST_POINT.search(text), NUMBER.findall(text)
    width = len(NUMBER.findall(first[0])) if first else 2
    return np.array([] if len(numbers) % width else numbers, float).reshape(-1, width)[:, :2]


def _listed(points: Any, latitude_first: bool) -> np.ndarray:
    axes = (LAT, LON) if latitude_first else (LON, LAT)

    def pair(point: Any) -> Any:
        if not isinstance(point, Mapping):
            return point
        return [point[key] for axis in axes for key in point if re.fullmatch(axis, plain_name(key))]

    try:
        values = np.array([pair(point) for point in points], float, ndmin=2)
    except (TypeError, ValueError):
        return NO_POINTS
    return values[:, :2] if values.ndim == 2 and values.shape[1] > 1 else NO_POINTS
