"""Which columns to read, and what regions to count them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from keras_st.data.demand.counting import WHOLE_CITY, Trips
from keras_st.data.demand.grid import cells_in, city_box, whole_cells
from keras_st.data.demand.layout import Bounds, Layout, grid_regions
from keras_st.data.demand.libcity import oriented_cells
from keras_st.data.demand.period import Period
from keras_st.data.demand.places import UNIT, RegionAssigner, by_id, in_grid, in_polygons, near_stations
from keras_st.data.demand.raster import appended, with_raster
from keras_st.data.demand.regions import read_regions
from keras_st.data.demand.stations import (
    DOCK_ID,
    MIN_DOCK_TRIPS,
    as_regions,
    check_ends_match,
    docks,
    median_positions,
    respellings,
    station_ends,
)
from keras_st.data.tables import LoadedTable, own_ids
from keras_st.errors import InputError

Key = Literal["position", "id", "cell", "none"]
KEY_ROLES = {"position": ("lat", "lon"), "id": ("region",), "cell": ("row", "col"), "none": ()}


@dataclass(frozen=True)
class Map:
    """The regions of a series, and how a row finds its own."""

    regions: pd.DataFrame
    locator: RegionAssigner
    grid: bool = False
    bounds: Bounds | None = None


@dataclass(frozen=True)
class ReadPlan:
    """What the user asked of the regions; the trips decide the rest.

    Attributes:
        regions: The regions, if they are fixed already.
        stations: Whether to count by the trips' own stations.
        named: Whether the user named the column of ids.
        cells: A LibCity grid's cells.
        strangers: Ids that were left out when `like` was read, and so are no new stations.
    """

    regions: pd.DataFrame | None = None
    like: Layout | None = None
    bounds: Bounds | None = None
    shape: tuple[int, int] | None = None
    cell_size: float | None = None
    stations: bool = False
    named: bool = False
    cells: pd.DataFrame | None = None
    strangers: Sequence[str] = ()

    def with_geo(self, geo: pd.DataFrame | None) -> Self:
        """The plan with the cells or places of LibCity's `.geo` table."""
        if geo is not None and "row_id" in geo:
            return replace(self, cells=geo)
        if geo is not None and self.regions is None:
            places = geo[["lat", "lon"]].assign(id=own_ids(geo["geo_id"]))
            return replace(self, regions=read_regions(places, {}, None))
        return self

    def key(self, table: LoadedTable, counted: bool) -> Key:
        """What puts a row in a region: the first of the fitting keys that the table has."""
        keys = self._fitting_keys(counted)
        for key in keys:
            if table.has(*KEY_ROLES[key]):
                return key
        is_one = self.regions is None or self.regions["id"].tolist() == [WHOLE_CITY]
        unplaced = "region" in table.named and not table.any_has("region") and not table.any_has("lat")
        if is_one and "id" in keys and unplaced:
            return "none"
        if self.like and self.like.grid and not self.like.bounds:
            raise InputError(
                "like= is a grid with no bounds, so trips cannot be placed on it. Use Demand.from_array."
            )
        if "id" not in keys and table.has("region"):
            raise InputError(
                f"A grid needs coordinates, but {table.label} has only zone or station ids. Leave out "
                "bounds=, shape=, cell_size= and a like= with a grid, or name the coordinates with columns=."
            )
        error = table.lacking(*(role for key in keys if key != "cell" for role in KEY_ROLES[key]))
        raise (
            InputError(f"{error} For one series, with no regions: columns={{'region': None}}.")
            if is_one
            else error
        )

    def _fitting_keys(self, counted: bool) -> list[Key]:
        if self.like and self.like.grid:
            by_number: list[Key] = ["cell", "id"] if counted else ["cell"]
            return ["position", *by_number] if self.like.bounds else by_number
        if self.bounds or self.shape or self.cell_size:
            return ["position"]
        if self.named or (self.regions is not None and self.regions["lat"].isna().all()):
            return ["id"]
        if self.regions is not None and "geometry" in self.regions:
            return ["position", "id"]
        if self.regions is not None or self.stations:
            return ["id", "position"]
        return ["cell", "id", "position"] if counted else ["position", "id"]

    def roles(self, table: LoadedTable, key: Key, dropoffs: bool) -> list[str]:
        """The roles of the trips' start and, if wanted and there, of their end."""
        place = list(KEY_ROLES[key])
        ends = [""]
        if (
            dropoffs
            and key in ("id", "position")
            and table.has("end_time", *(f"end_{role}" for role in place))
        ):
            ends.append("end_")
        if (
            key == "id"
            and self.regions is None
            and table.has(*(end + role for end in ends for role in ("lat", "lon")))
        ):
            place += ["lat", "lon"]
        return [end + role for end in ends for role in ("time", *place)]

    def map(self, table: LoadedTable, trips: Trips, period: Period, key: Key) -> Map:
        engine, rows, regions = table.engine, trips.during(period), self.regions
        if key == "cell":
            return self._cells(trips, rows)
        if key != "position":
            regions = self._stations(table, trips, period)
            return Map(regions, by_id(engine, regions["id"]))
        if self.like and self.like.grid and self.like.bounds:
            return Map(self.like.regions, in_grid(self.like.bounds, self.like.shape))
        if regions is not None and "geometry" in regions:
            return Map(regions, in_polygons(engine, regions["geometry"]))
        if regions is not None or self.stations:
            regions = self._docks(table, rows)
            return Map(regions, near_stations(engine, regions))
        bounds = self.bounds or city_box(engine, rows)
        if not (self.bounds or self.shape):
            bounds = whole_cells(bounds, self.cell_size)
        shape = self.shape or cells_in(bounds, self.cell_size)
        return Map(grid_regions(shape, bounds), in_grid(bounds, shape), True, bounds)

    def _stations(self, table: LoadedTable, trips: Trips, period: Period) -> pd.DataFrame:
        """The fixed regions and, with `like`, any new stations; or else the trips' own."""
        sides = station_ends(table.engine, trips.during(period), trips.ends)
        check_ends_match(table, sides)
        fixed = pd.DataFrame(columns=["id", "lat", "lon"]) if self.regions is None else self.regions
        known = fixed[["lat", "lon"]].astype(float).set_axis(pd.Index(fixed["id"].astype("str"), dtype="str"))
        new = sides.index.difference(known.index).difference(self.strangers)
        if new.empty and self.regions is None:
            raise InputError("No row has a station or zone id. Name its column with columns={'region': ...}.")
        if new.empty:
            return fixed
        grows = self.regions is None or (self.like is not None and "geometry" not in fixed)
        found = pd.DataFrame(np.nan, new, ["lat", "lon"])
        if grows and (seen := _positions_sql(table, trips, period)):
            found = median_positions(table.engine, seen).reindex(new)
        both = pd.concat([known.assign(known=True), found.assign(known=False)])
        originals = respellings(both.assign(side=sides.reindex(both.index, fill_value=0)))
        trips.rename(originals)
        # A file that knows none of the stations is another system's, or spells its ids another way.
        is_foreign = self.regions is not None and len(new) == len(sides) > 1 and not originals
        if not grows or is_foreign:
            return fixed
        regions = as_regions(found.drop(list(originals)), table.declares_text("region"))
        return with_raster(regions) if self.regions is None else appended(fixed, regions)

    def _docks(self, table: LoadedTable, rows: str) -> pd.DataFrame:
        if self.regions is not None:
            grows = self.like and self.regions["id"].astype("str").str.fullmatch(DOCK_ID).all()
            return appended(self.regions, docks(table.engine, rows, self.regions)) if grows else self.regions
        if (found := docks(table.engine, rows)).empty:
            raise InputError(
                f"There are no station ids, and no position where {MIN_DOCK_TRIPS} trips start. "
                "Name the ids with columns={'region': ...}, or leave regions= out for a grid."
            )
        return with_raster(found)

    def _cells(self, trips: Trips, rows: str) -> Map:
        row, col = (f"TRY_CAST(split_part(region, ' ', {i}) AS UINTEGER)" for i in (1, 2))
        cells = self.cells
        if cells is None:
            cells = trips.engine.frame(
                f"SELECT max({row}) AS row_id, max({col}) AS column_id FROM ({rows})"
            ).fillna(0)
        keys, bounds = oriented_cells(cells)
        shape = keys.shape[0], keys.shape[1]
        if self.like and shape != self.like.shape:
            raise InputError(
                f"The table's grid is {shape}, but like= has {self.like.shape}. Use the same grid."
            )
        return Map(grid_regions(shape, bounds), by_id(trips.engine, keys.ravel().tolist()), True, bounds)


def _positions_sql(table: LoadedTable, trips: Trips, period: Period) -> str:
    """Rows of `id`, `y` and `x`, if the table has positions. With fixed regions, they are not parsed yet."""
    if "lat" in trips.roles:
        rows = trips.during(period)
        return " UNION ALL ".join(
            f"SELECT {e}region AS id, {e}y AS y, {e}x AS x FROM ({rows})" for e in trips.ends
        )
    ends = [end for end in trips.ends if table.has(f"{end}region", f"{end}lat", f"{end}lon")]
    return " UNION ALL ".join(
        f"SELECT {end}region AS id, round({end}lat / {UNIT}) AS y, round({end}lon / {UNIT}) AS x "
        f"FROM ({rows})"
        for end in ends
        for rows in table.select([f"{end}region", f"{end}lat", f"{end}lon"])
    )
