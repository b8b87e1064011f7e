"""Stations and zones: from a table, a map file, or the trips themselves."""

from typing import Any

import pandas as pd

from keras_st.data.demand.columns import REGION_ROLES
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.raster import with_raster
from keras_st.data.tables import Columns, Source, read_table
from keras_st.data.tables.maps import read_map, to_shapes
from keras_st.errors import InputError, require


def read_regions(source: Source, columns: Columns, encoding: str | None, **city: Any) -> pd.DataFrame:
    """The region table of the user's stations or zones. Rows that share an id are one region.

    `city` is its `timezone` and `holidays`, which show up swapped coordinates.
    """
    if (features := read_map(source, encoding)) is not None:
        source = features
    table = read_table(source, REGION_ROLES, columns=columns, encoding=encoding, others=False, **city).frame
    table = table.rename(columns=lambda role: role.removeprefix("region_"))
    if table.columns.intersection(["id", "geometry"]).empty and not {"lat", "lon"} <= set(table):
        raise InputError(
            "regions= needs an id, or lat and lon, or a geometry. "
            "Name the id with columns={'region_id': ...}."
        )
    if "id" not in table:
        # Bare numbers would match the trips' own ids by accident.
        table["id"] = [f"region_{number}" for number in range(len(table))]
    table = table.dropna(subset="id")
    if "geometry" in table:
        regions = _from_shapes(table)
    else:
        regions = table.reindex(columns=["id", "lat", "lon"]).groupby("id", sort=False).median().reset_index()
    check_size(regions=len(regions))
    return with_raster(regions.astype({"id": "int64"} if regions["id"].dtype == "Int64" else {}))


def _from_shapes(table: pd.DataFrame) -> pd.DataFrame:
    shapely, shapes = require("shapely", "geo"), to_shapes(table["geometry"])
    merged = (
        pd.Series(shapely.make_valid(shapes), table["id"])
        .groupby(level=0, sort=False)
        .agg(lambda parts: parts.iloc[0] if len(parts) == 1 else shapely.union_all(parts.to_numpy()))
    )
    centres = shapely.bounds(shapely.centroid(merged.to_numpy()))
    regions = pd.DataFrame({"id": merged.index, "lat": centres[:, 1], "lon": centres[:, 0]})
    if shapely.get_dimensions(merged.to_numpy()).max() == 2:
        regions["geometry"] = shapely.to_wkt(merged.to_numpy(), rounding_precision=7)
    return regions
