"""A forecast's rows as arrays, on the regions of the demand that it follows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_st.data.demand.demand import Demand
from keras_st.errors import InputError, require, some
from keras_st.plots.regions import zone_polygons

KEYS = ["time", "region", "channel"]
# About ten metres, which no city map shows.
ZONE_TOLERANCE = 1e-4

Geometry = dict[str, Any] | None


@dataclass(frozen=True, eq=False)
class ForecastCube:
    """`values` holds each column as `[time, region, channel]`. `regions` start with the demand's."""

    demand: Demand
    times: pd.DatetimeIndex
    regions: list[str]
    channels: list[str]
    values: dict[str, np.ndarray]

    @classmethod
    def of(cls, forecast: Any, demand: Any) -> Self:
        if not isinstance(demand, Demand) or not {*KEYS, "forecast"} <= set(getattr(forecast, "columns", ())):
            raise InputError("Give the rows that predict returned, and then the Demand that they follow.")
        (step, times), (row, ids), (channel, channels) = (
            pd.factorize(forecast[key], sort=key == "time") for key in KEYS
        )
        placed, named = pd.Index(demand.regions["id"]).astype(str), ids.astype(str)
        if not named.isin(placed).any():
            raise InputError(
                f"The demand has none of the forecast's regions ({some(ids)}), so there is no map."
            )
        regions, values = placed.union(named, sort=False), {}
        for name, column in forecast.drop(columns=KEYS).select_dtypes("number").items():
            values[str(name)] = cube = np.full((len(times), len(regions), len(channels)), np.nan, np.float32)
            cube[step, regions.get_indexer(named)[row], channel] = column
        return cls(demand, pd.DatetimeIndex(times), list(regions), list(map(str, channels)), values)

    @property
    def step(self) -> pd.Timedelta:
        return self.times.diff().min() if len(self.times) > 1 else self.demand.step

    def history(self, span: pd.Timedelta) -> np.ndarray:
        """The counts in that `span` before the forecast, in its steps and channels; NaN where unknown."""
        demand, merged = self.demand.until(self.times[0]), self.step // self.demand.step
        steps = min(span // self.step, len(demand) // merged) * (demand.end == self.times[0])
        first = len(demand) - steps * merged
        counts = np.where(demand.known[first:, :, None], demand.counts[first:], np.nan)
        counts = counts.reshape(steps, merged, *counts.shape[1:]).sum(1)
        series = dict(zip(demand.channels, np.moveaxis(counts, -1, 0), strict=True))
        series.setdefault("net", counts[..., -1] - counts[..., 0])
        history = np.full((steps, len(self.regions), len(self.channels)), np.nan, np.float32)
        for index, channel in enumerate(self.channels):
            history[:, : len(demand.regions), index] = series.get(channel, np.nan)
        return history

    def geometries(self) -> list[Geometry]:
        """Each region's cell, zone or point as GeoJSON, where its position is known."""
        layout, table = self.demand.layout, self.demand.regions
        points = table[["lon", "lat"]].to_numpy(float)
        found: list[Geometry] = [
            {"type": "Point", "coordinates": point.tolist()} if np.isfinite(point).all() else None
            for point in points
        ]
        if layout.grid and layout.bounds:
            west, south, east, north = layout.bounds
            size = np.array([east - west, north - south]) / layout.shape[::-1]
            found = [cell(centre, size) for centre in points]
        elif "geometry" in table:
            shapely = require("shapely", "geo")
            zones = zone_polygons(table["geometry"])
            for row in np.flatnonzero(shapely.area(zones) > 0):
                found[row] = shapely.orient_polygons(zones[row].simplify(ZONE_TOLERANCE)).__geo_interface__
        return found + [None] * (len(self.regions) - len(found))


def cell(centre: np.ndarray, size: Any) -> Geometry:
    corners = centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2 * size
    return {"type": "Polygon", "coordinates": [corners.round(7).tolist()]}
