"""Shapefiles, GeoJSON and GeoPackages as tables with a geometry in degrees."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.tables.archives import OPENERS, Allowance
from keras_st.data.tables.sources import LONGEST_ROW, Source, find_files, readable
from keras_st.errors import InputError, require

MAPS = {".geojson", ".json", ".shp", ".gpkg", ".fgb", ".kml"}
GEOJSON = re.compile(rb'"type"\s*:\s*"(Feature|Topology|(Multi)?Polygon)')


def read_map(source: Source, encoding: str | None = None, kind: str = "Polygon") -> pd.DataFrame | None:
    """The features of a map file or a GeoDataFrame, with shapely's shapes as `geometry`. Else None.

    Of several layers it reads the first with shapes of this `kind`, such as "LineString".
    """
    if crs := getattr(source, "crs", None):
        table = pd.DataFrame(source).drop(columns=source.geometry.name)  # type: ignore[union-attr]
        return table.assign(geometry=to_shapes(source.geometry, crs))  # type: ignore[union-attr]
    if not isinstance(source, str | os.PathLike):
        return None
    path = find_files(source)[0]
    with readable(str(path)):
        Allowance(path, str(path)).check(path)
        name = _gdal_name(path)
        if name is None:
            return None
        pyogrio = require("pyogrio", "geo")
        layer = next((layer for layer, shapes in pyogrio.list_layers(name) if kind in str(shapes)), 0)
        encoding = encoding if path.suffix in (".shp", ".zip") else None
        about, table = pyogrio.read_arrow(name, layer, encoding)
    column = about["geometry_name"] or "wkb_geometry"
    shapes = to_shapes(table[column].to_pylist(), about["crs"])
    return table.drop_columns(column).to_pandas().assign(geometry=shapes)


def to_shapes(cells: Any, crs: Any = None) -> np.ndarray:
    """WKT, WKB, GeoJSON or shapely's shapes, as flat shapes in WGS84."""
    shapely = require("shapely", "geo")

    def parse(cell: Any) -> Any:
        if isinstance(cell, str):
            return shapely.from_geojson(cell) if cell.startswith("{") else shapely.from_wkt(cell)
        return shapely.from_wkb(cell) if isinstance(cell, bytes) else None if pd.isna(cell) else cell

    with readable("The geometry"):
        shapes = shapely.force_2d(np.array([parse(cell) for cell in cells], object))
    if crs is not None:
        to_degrees = require("pyproj", "geo").Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        shapes = shapely.transform(shapes, to_degrees.transform, interleaved=False)
    if not (np.abs(shapely.total_bounds(shapes)) <= [180, 90, 180, 90]).all():
        raise InputError(
            "The shapes are not in degrees, and declare no other coordinate system. "
            "Keep a shapefile's .prj beside it, or convert them to WGS84."
        )
    return shapes


def _gdal_name(path: Path) -> str | None:
    """What GDAL calls the map at `path`, if it is one."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            maps = [Path(name) for name in archive.namelist() if Path(name).suffix.lower() in MAPS]
        member = min(maps, key=lambda member: member.name.startswith("."), default=None)
        return f"/vsizip/{path.absolute()}/{member}" if member else None
    if suffix == ".json":
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            if not GEOJSON.search(file.read(LONGEST_ROW)):
                return None
    if suffix not in MAPS:
        return None
    return f"/vsigzip/{path.absolute()}" if path.suffix == ".gz" else str(path.absolute())
