"""The ways a trip's end is put in a region. Positions in SQL are `y` and `x`, in whole UNITs of a degree."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_st.data.demand.layout import Bounds
from keras_st.data.earth import to_metres
from keras_st.data.tables.engine import DuckDBSession
from keras_st.errors import require

UNIT = 1e-7  # About a centimetre. Whole numbers put a point on a cell's edge in the same cell everywhere.
STATION_REACH = 100  # Metres.


@dataclass(frozen=True)
class RegionAssigner:
    """SQL for the index of a region: NULL or -1 if none. In both parts, "{end}" stands for "" or "end_".

    Attributes:
        index: The expression.
        outside: The report's reason for a row whose place is in no region.
        join: What the expression needs joined to the trips.
    """

    index: str
    outside: str
    join: str = ""


def in_grid(bounds: Bounds, shape: tuple[int, int]) -> RegionAssigner:
    west, south, east, north = (round(edge / UNIT) for edge in bounds)
    inside = f"{{end}}y >= {south} AND {{end}}y < {north} AND {{end}}x >= {west} AND {{end}}x < {east}"
    row = f"({{end}}y::BIGINT - ({south})) * {shape[0]} // {north - south}"
    col = f"({{end}}x::BIGINT - ({west})) * {shape[1]} // {east - west}"
    return RegionAssigner(f"CASE WHEN {inside} THEN {row} * {shape[1]} + {col} END", "outside the bounds")


def by_id(engine: DuckDBSession, ids: Sequence[object]) -> RegionAssigner:
    keys = engine.register(pd.DataFrame({"key": [str(key) for key in ids], "i": range(len(ids))}))
    join = f"LEFT JOIN {keys} AS {{end}}keys ON {{end}}keys.key = {{end}}region"
    return RegionAssigner("{end}keys.i", "id not among the regions", join)


def in_polygons(engine: DuckDBSession, geometry: pd.Series) -> RegionAssigner:
    """A point on a border, or in an overlap, goes to the first of its zones."""
    shapely = require("shapely", "geo")
    zones = shapely.from_wkt(geometry.to_numpy(object, na_value=None))
    shapely.prepare(zones)
    tree = shapely.STRtree(zones)
    lock = threading.Lock()  # A prepared polygon serves one thread at a time.

    def find(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        with lock:
            point, zone = tree.query(shapely.points(lon, lat))
            hit = shapely.intersects_xy(zones[zone], lon[point], lat[point])
        found = np.full(len(lat), len(zones))
        np.minimum.at(found, point[hit], zone[hit])
        return found

    return _by_position(engine, find, len(zones), "outside the zones")


def near_stations(engine: DuckDBSession, regions: pd.DataFrame) -> RegionAssigner:
    from scipy.spatial import KDTree

    middle = regions["lat"].median()
    tree = KDTree(to_metres(regions[["lon", "lat"]].fillna(1000).to_numpy(), middle))

    def find(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return tree.query(to_metres(np.stack([lon, lat], 1), middle), distance_upper_bound=STATION_REACH)[1]

    return _by_position(engine, find, len(regions), f"no station within {STATION_REACH} m")


def _by_position(
    engine: DuckDBSession, find: Callable[[np.ndarray, np.ndarray], np.ndarray], none: int, outside: str
) -> RegionAssigner:
    name = engine.function(lambda y, x: (find(y * UNIT, x * UNIT) + 1) % (none + 1) - 1)
    return RegionAssigner(f"{name}({{end}}y, {{end}}x)", outside)
