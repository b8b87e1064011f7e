"""Pictures of road networks and travel times."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import Routes
from keras_st.errors import InputError
from keras_st.plots.canvas import (
    ACCENT,
    AMOUNTS,
    FAINT,
    INK,
    MAP,
    SPEEDS,
    axes,
    colour_bar,
    map_axes,
    picture,
)
from keras_st.tasks.task import check_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from keras_st.tasks.evaluation import Evaluation
    from keras_st.tasks.travel_time.predictor import TravelTimePredictor

MIN_MARGIN_DEGREES = 0.002


@picture
def network_map(routes: Routes, *, ax: "Axes | None" = None) -> "Axes":
    """Each link's length over the mean time taken on it. Links that nobody drove are faint."""
    lines, codes = _lines(routes.roads), routes.column("link")
    check_data(routes, Routes)
    counts, seconds = (np.bincount(codes, weights) for weights in (None, routes.column("seconds")))
    # Of a street's two directions, the busier is drawn on top.
    driven = np.flatnonzero(seconds)[np.argsort(counts[seconds > 0])]
    speeds = 3.6 * routes.roads.metres[driven] * counts[driven] / seconds[driven]
    ax = _streets(ax, lines, f"{len(routes):,} trips on {len(lines):,} links")
    drawn = _draw(ax, lines[driven - 1], array=speeds, cmap=SPEEDS, linewidths=1.2)
    drawn.set_clim(*np.quantile(speeds, [0.02, 0.98]))
    colour_bar(ax, drawn, "Mean speed (km/h)", extend="both")
    ax.autoscale_view()
    return ax


@picture
def route_map(
    predictor: "TravelTimePredictor", *, data: Routes, request: Mapping[str, Any], ax: "Axes | None" = None
) -> "Axes":
    """One route, coloured by its predicted speed on each link. `request` is one of those of `predict`."""
    if not isinstance(request, Mapping):
        raise InputError(
            f"request must be one dict, with a departure and links, not a {type(request).__name__}."
        )
    links, lines = predictor.predict(data, [request], per_link=True), _lines(data.roads)
    codes = data.roads.ids.codes(links["link"])
    if not codes.all():
        raise InputError("data= lacks some of the route's links. Read it with the whole table of links.")
    route, (minutes, seconds) = lines[codes - 1], divmod(round(links["seconds"].sum()), 60)
    ax = _streets(ax, lines, f"{predictor.card.name}: {minutes} min {seconds} s")
    _draw(ax, route, colors=INK, linewidths=6, capstyle="round")
    drawn = _draw(ax, route, array=links["speed_kmh"], cmap=SPEEDS, linewidths=4.5, capstyle="round")
    colour_bar(ax, drawn, "Predicted speed (km/h)")
    points = np.concatenate(route.tolist())
    for name, point, marker in (("start", points[0], "o"), ("end", points[-1], "s")):
        ax.plot(*point, marker, color="white", markeredgecolor=INK, markersize=9, label=name)
    low, high = points.min(0), points.max(0)
    reach = 0.6 * (high - low).max() + MIN_MARGIN_DEGREES
    west_east, south_north = (low + high)[:, None] / 2 + [-reach, reach]
    ax.set(xlim=west_east, ylim=south_north)
    ax.legend()
    return ax


@picture
def trip_times(evaluation: "Evaluation", *, ax: "Axes | None" = None) -> "Axes":
    """Predicted against actual travel time, without the longest trip in a thousand."""
    minutes = evaluation.frame[["actual", "predicted"]].to_numpy(float) / 60
    longest = np.quantile(minutes, 0.999)
    title = f"{evaluation.predictor.card.name} on {len(minutes):,} trips"
    ax = axes(ax, MAP, title=title, xlabel="Actual (min)", ylabel="Predicted (min)")
    drawn = ax.hexbin(*minutes.T, gridsize=40, extent=(0, longest, 0, longest), bins="log", cmap=AMOUNTS)
    ax.axline((0, 0), slope=1, color=ACCENT, linestyle="--", label="exact")
    ax.set_aspect(1)
    colour_bar(ax, drawn, "Trips")
    ax.legend(frameon=False, loc="upper left")
    return ax


def _lines(roads: Roads) -> np.ndarray:
    """Each link's `[point, (lon, lat)]`."""
    if roads.polylines is None:
        raise InputError("These links have no shapes to draw. Give links= with lon and lat, or a geometry.")
    points, starts, _ = roads.polylines
    return np.fromiter(np.split(points, starts[1:]), object)


def _streets(ax: "Axes | None", lines: np.ndarray, title: str) -> "Axes":
    ax = map_axes(ax, [line[0, 1] for line in lines], title)
    _draw(ax, lines, colors=FAINT, linewidths=0.7)
    return ax


def _draw(ax: "Axes", lines: np.ndarray, **style: Any) -> Any:
    from matplotlib.collections import LineCollection

    return ax.add_collection(LineCollection(lines.tolist(), **style))
