"""LibCity's grids and state tables. See its guide to "atomic files"."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from keras_st.data.demand.layout import Bounds
from keras_st.data.demand.limits import check_size
from keras_st.data.tables import Source
from keras_st.data.tables.sources import readable

STATES = (".grid", ".dyna")
FIXED = ("dyna_id", "type", "time", "entity_id", "row_id", "column_id")


@dataclass(frozen=True)
class LibCity:
    """A data set's state tables, the columns that hold its channels, and its `.geo` table if it has one."""

    files: list[Path]
    channels: list[str]
    geo: pd.DataFrame | None


def find_libcity(source: Source) -> LibCity | None:
    """The data set that `source` is: its folder, or one of its state tables."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    folder = path if path.is_dir() else path.parent
    files = [file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.suffix in STATES]
    if not files or not files[0].exists():
        return None
    with readable(str(path)):
        config = folder / "config.json"
        info = json.loads(config.read_bytes()).get("info", {}) if config.exists() else {}
        files = [file for file in files if file.stem in np.atleast_1d(info.get("data_files", ""))] or files
        files = [file for file in files if file.suffix == ".grid"] or files
        properties = [name for name in pd.read_csv(files[0], nrows=0) if name not in FIXED]
        channels = np.atleast_1d(info.get("data_col") or properties).tolist()
        named = folder / f"{info.get('geo_file', files[0].stem)}.geo"
        geo = next((file for file in [named, *sorted(folder.glob("*.geo"))] if file.exists()), None)
        return LibCity(files, channels, geo and _read_geo(geo))


def _read_geo(path: Path) -> pd.DataFrame:
    geo = pd.read_csv(path, dtype={"geo_id": "str", "coordinates": "str"})
    corners = [
        np.reshape(json.loads(text) or [np.nan] * 2, (-1, 2)) for text in geo["coordinates"].fillna("[]")
    ]
    geo[["west", "south", "east", "north"]] = [[*points.min(0), *points.max(0)] for points in corners]
    return geo.assign(lat=(geo["south"] + geo["north"]) / 2, lon=(geo["west"] + geo["east"]) / 2)


def oriented_cells(cells: pd.DataFrame) -> tuple[np.ndarray, Bounds | None]:
    """The key of each cell, "ROW COL", as a raster with south in row 0 and west in column 0.

    The format does not say which way its rows run; the cells' positions do, where it has them.
    """
    rows, cols = (int(cells[name].max()) + 1 for name in ("row_id", "column_id"))
    check_size(regions=rows * cols)
    keys = np.array([[f"{row} {col}" for col in range(cols)] for row in range(rows)])
    if "lat" not in cells or cells["lat"].isna().any():
        return keys, None
    slopes = cells[["row_id", "column_id", "lat", "lon"]].cov().iloc[:2, 2:].fillna(0).to_numpy()
    if np.abs(slopes[::-1]).trace() > np.abs(slopes).trace():
        keys, slopes = keys.T, slopes[::-1]
    keys = np.flip(keys, tuple(np.flatnonzero(slopes.diagonal() < 0).tolist()))
    west, south = cells[["west", "south"]].min().tolist()
    east, north = cells[["east", "north"]].max().tolist()
    return keys, (west, south, east, north) if (cells["west"] < cells["east"]).all() else None
