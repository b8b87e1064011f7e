"""One value for each region, on cells, zones or stations."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_st.data.demand.layout import Layout
from keras_st.errors import require
from keras_st.plots.canvas import ACCENT, AMOUNTS, INK, MAP, axes, colour_bar, map_axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LISTED_REGIONS = 20


def region_map(
    layout: Layout,
    values: np.ndarray,
    title: str,
    label: str,
    ax: "Axes | None",
    *,
    marks: dict[int, str] | None = None,
    norm: Any = None,
) -> "Axes":
    """Colour each region by its value. Regions with no known position get bars instead.

    `marks` holds the text to write on some regions, by their row in the region table.
    """
    regions, colours = layout.regions, {"cmap": AMOUNTS, "norm": norm}
    if regions["lat"].notna().any():
        ax, points = map_axes(ax, regions["lat"], title), regions[["lon", "lat"]].to_numpy()
    elif layout.grid:
        ax, points = (
            axes(ax, MAP, title=title, xlabel="Column", ylabel="Row"),
            regions[["col", "row"]].to_numpy(),
        )
        ax.set_aspect(1)
        ax.locator_params(integer=True)
    else:
        highest = pd.Series(values, regions["id"]).nlargest(LISTED_REGIONS)[::-1]
        ax = axes(ax, MAP, title=title, xlabel=label, ylabel="Region")
        ax.barh(range(len(highest)), highest, tick_label=list(map(plain, highest.index)), color=ACCENT)
        return ax

    if layout.grid:
        rows, cols = layout.shape
        west, south, east, north = layout.bounds or (-0.5, -0.5, cols - 0.5, rows - 0.5)
        edges = np.linspace(west, east, cols + 1), np.linspace(south, north, rows + 1)
        drawn: Any = ax.pcolormesh(*edges, values.reshape(rows, cols), **colours)
    elif "geometry" in regions:
        drawn = _zones(ax, regions["geometry"], values, colours)
    else:
        order = np.argsort(values)
        x, y = points[order].T
        drawn = ax.scatter(x, y, 24, values[order], edgecolors=INK, linewidths=0.3, **colours)
    badge = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.6}
    for row, text in (marks or {}).items():
        ax.annotate(text, points[row], ha="center", va="center", fontsize=8, bbox=badge)
    colour_bar(ax, drawn, label)
    return ax


def zone_polygons(geometry: pd.Series) -> np.ndarray:
    shapely = require("shapely", "geo")
    # A buffer of zero keeps a shape's polygons, and drops its stray lines and points.
    return shapely.buffer(shapely.from_wkt(geometry.to_numpy(object, na_value=None)), 0)


def _zones(ax: "Axes", geometry: pd.Series, values: np.ndarray, colours: dict[str, Any]) -> Any:
    from matplotlib.collections import PatchCollection

    shapely, plotting = require("shapely", "geo"), require("shapely.plotting", "geo")
    shapes = zone_polygons(geometry)
    filled = shapely.area(shapes) > 0
    patches = map(plotting.patch_from_polygon, shapes[filled])
    zones = PatchCollection(list(patches), array=values[filled], edgecolors="grey", linewidths=0.2, **colours)
    ax.add_collection(zones)
    ax.autoscale_view()
    return zones
