"""Stations and zones: from a table, a map file, or the trips themselves."""

import pandas as pd

from keras_st.data.demand.columns import REGION_ROLES
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.places import UNIT
from keras_st.data.demand.raster import with_raster
from keras_st.data.tables import Columns, Source, own_ids, read_table
from keras_st.data.tables.engine import DuckDBSession
from keras_st.data.tables.maps import read_map, to_shapes
from keras_st.errors import InputError, require

MIN_DOCK_TRIPS = 20


def read_regions(source: Source, columns: Columns, encoding: str | None) -> pd.DataFrame:
    """The region table of the user's stations or zones. Rows that share an id are one region."""
    if (features := read_map(source, encoding)) is not None:
        source = features
    table = read_table(source, REGION_ROLES, columns=columns, encoding=encoding, others=False).frame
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


def own_regions(engine: DuckDBSession, trips: str, ends: list[str], placed: bool, text: bool) -> pd.DataFrame:
    """The ids at the trips' `ends`, each at its median position if the trips are `placed`."""
    position = "{end}y AS y, {end}x AS x" if placed else "NULL::INTEGER AS y, NULL::INTEGER AS x"
    seen = " UNION ALL ".join(
        f"SELECT {{end}}region AS id, {position} FROM ({{trips}})".format(end=end, trips=trips)
        for end in ends
    )
    medians = [
        engine.frame(f"""
            SELECT id, min({axis}) FILTER (2 * so_far >= total) * {UNIT}::DOUBLE AS {name} FROM (
                SELECT id, {axis}, sum(count({axis})) OVER (PARTITION BY id ORDER BY {axis}) AS so_far,
                    sum(count({axis})) OVER (PARTITION BY id) AS total
                FROM ({seen}) WHERE id IS NOT NULL GROUP BY id, {axis})
            GROUP BY id""").set_index("id")
        for axis, name in (("y", "lat"), ("x", "lon"))
    ]
    regions = pd.concat(medians, axis=1).round(7).reset_index()
    check_size(regions=len(regions))
    if regions.empty:
        raise InputError("No row has a station or zone id. Name its column with columns={'region': ...}.")
    regions["id"] = regions["id"] if text else own_ids(regions["id"])
    order = regions.assign(number=pd.to_numeric(regions["id"], "coerce")).sort_values(["number", "id"]).index
    return with_raster(regions.loc[order].reset_index(drop=True))


def docks(engine: DuckDBSession, trips: str) -> pd.DataFrame:
    """Stations for trips that name none: the exact positions where many start.

    Positions rounded to two decimals are no docks: bike systems blur free-floating rides so.
    """
    blur = round(0.01 / UNIT)
    found = engine.frame(f"""
        SELECT y, x FROM ({trips}) WHERE y % {blur} != 0 OR x % {blur} != 0
        GROUP BY ALL HAVING count(y + 0::BIGINT + x) >= {MIN_DOCK_TRIPS} ORDER BY ALL""")
    if found.empty:
        raise InputError(
            f"There are no station ids, and no position where {MIN_DOCK_TRIPS} trips start. "
            "Name the ids with columns={'region': ...}, or leave regions= out for a grid."
        )
    check_size(regions=len(found))
    lat, lon = (found[axis].mul(UNIT).round(7) for axis in "yx")
    return with_raster(
        pd.DataFrame({"id": lat.astype("str") + " " + lon.astype("str"), "lat": lat, "lon": lon})
    )
