"""A forecast as one HTML page: a map with a time slider, and the clicked region's series."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from bokeh import layouts, models, palettes
from bokeh.embed import file_html
from bokeh.plotting import figure
from bokeh.resources import INLINE

from keras_st.plots.canvas import ACCENT, INK
from keras_st.plots.forecast_cube import ForecastCube, cell

HISTORY = pd.Timedelta(days=3)
MERCATOR_RADIUS = 6_378_137
# These tiles ask for neither a key nor a referrer, which a page opened from disk lacks.
STREETS = "Esri WorldGrayCanvas"
# Bokeh's own ready event waits for the streets, which offline never come.
FIRST_DRAWING = """{% block postamble %}<script>
const waiting = setInterval(() => {
  const redraw = window.Bokeh?.documents[0]?.get_model_by_name("redraw");
  if (redraw) { clearInterval(waiting); redraw.execute(redraw); }
}, 20);
</script>{% endblock %}"""


def forecast_page(cube: ForecastCube) -> str:
    """The page holds its scripts and data. Only the streets come from the web, and it works without them."""
    history, forecast = cube.history(HISTORY), cube.values["forecast"]
    bounds = _interval(cube.values)
    times = pd.date_range(end=cube.times[0], periods=len(history) + 1, freq=cube.step)[:-1].append(cube.times)
    labels = cube.times.strftime("%a %d %b %Y, %H:%M").tolist()
    busiest = np.nansum(np.abs(forecast), axis=(0, 2)).argmax()
    controls: dict[str, Any] = {
        "slider": models.Slider(start=0, end=max(len(labels) - 1, 1), value=0, show_value=False, name="time"),
        "channel": models.Select(title="Channel", options=cube.channels, value=cube.channels[0]),
        "region": models.Select(
            title="Region", options=cube.regions, value=cube.regions[busiest], name="region"
        ),
    }
    controls["slider"].update(sizing_mode="stretch_width", disabled=len(labels) == 1)
    city, places = _map(cube)
    chart, series, now = _chart(" to ".join(bounds))
    arrays = {"history": history, "forecast": forecast} | dict(
        zip(("lower", "upper"), (cube.values[name] for name in bounds), strict=False)
    )
    shown = {"places": places, "series": series, "now": now, "title": chart.title, "labels": labels}
    shown |= {"times": times.as_unit("ms").asi8.astype(float)} | controls
    script = models.CustomJS(
        args=shown | {"arrays": {name: array.ravel() for name, array in arrays.items()}},
        code=files(__package__).joinpath("forecast_page.js").read_text(),
        name="redraw",
    )
    for control in controls.values():
        control.js_on_change("value", script)
    for source in places:
        source.selected.js_on_change("indices", script)

    bar = layouts.row(*controls.values(), sizing_mode="stretch_width", margin=(4, 12))
    page = layouts.column(bar, city, chart, sizing_mode="stretch_both")
    return file_html(page, INLINE, f"Forecast from {labels[0]}", template=FIRST_DRAWING)


def _interval(values: dict[str, np.ndarray]) -> list[str]:
    """The columns of the band: an interval's, or else the outermost quantiles."""
    quantiles = sorted((name for name in values if name.startswith("q")), key=lambda name: float(name[1:]))
    if "lower" in values:
        return ["lower", "upper"]
    return [quantiles[0], quantiles[-1]] if quantiles[1:] else []


def _map(cube: ForecastCube) -> tuple[Any, list[Any]]:
    """The map, and the sources of its polygons and its points. With no positions, regions lie on a raster."""
    geometries, forecast = cube.geometries(), cube.values["forecast"]
    project = _mercator if (on_earth := any(geometries)) else np.transpose
    if not on_earth:
        geometries = [cell(centre, 1) for centre in cube.demand.regions[["col", "row"]].to_numpy()]
    frame = {"x_axis_location": None, "y_axis_location": None, "match_aspect": True, "min_height": 300}
    city = figure(
        tools="pan,wheel_zoom,reset", active_scroll="wheel_zoom", sizing_mode="stretch_both", **frame
    )
    city.grid.visible, city.toolbar.logo = False, None
    if on_earth:
        city.add_tile(STREETS)

    zones, points = ({name: list[Any]() for name in ("row", "id", "x", "y", "value")} for _ in range(2))
    for row, geometry in enumerate(geometries):
        if geometry is None:
            continue
        if is_point := geometry["type"] == "Point":
            x, y = project(np.array(geometry["coordinates"]))
        else:
            parts = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
            rings = [[project(np.array(ring)).round(1).tolist() for ring in part] for part in parts]
            x, y = ([[ring[axis] for ring in part] for part in rings] for axis in (0, 1))
        for name, value in {"row": row, "id": cube.regions[row], "x": x, "y": y, "value": 0}.items():
            (points if is_point else zones)[name].append(value)

    colours = _colours(float(np.nanmin(forecast)), float(np.nanmax(np.abs(forecast))) or 1)
    paint = {"fill_color": {"field": "value", "transform": colours}, "fill_alpha": 0.7}
    paint |= {"line_color": "grey", "line_width": 0.3, "nonselection_fill_alpha": 0.7}
    paint |= {"selection_line_color": ACCENT, "selection_line_width": 3, "nonselection_line_alpha": 1}
    sources = [models.ColumnDataSource(columns) for columns in (zones, points)]
    drawn = [
        city.multi_polygons("x", "y", source=sources[0], **paint),
        city.scatter("x", "y", size=11, source=sources[1], **paint),
    ]
    tips = [("Region", "@id"), ("Forecast", "@value{0,0.0}")]
    city.add_tools(
        models.TapTool(renderers=drawn, mode="replace"), models.HoverTool(renderers=drawn, tooltips=tips)
    )
    city.add_layout(
        models.ColorBar(color_mapper=colours, title=f"In {cube.step.total_seconds() / 60:g} min"), "right"
    )
    return city, sources


def _colours(least: float, largest: float) -> Any:
    """Net flows diverge from zero. Counts take a square-root scale, on which quiet regions still differ."""
    if least < 0:
        return models.LinearColorMapper(
            palettes.interp_palette(palettes.RdBu[11], 255), low=-largest, high=largest
        )
    ramp = np.array(palettes.interp_palette(palettes.YlGnBu[9][::-1], 256))
    shades = ramp[(255 * np.linspace(0, 1, 1024) ** 0.5).astype(int)].tolist()
    return models.LinearColorMapper(shades, low=0, high=largest)


def _chart(band: str) -> tuple[Any, Any, Any]:
    """The chart, the source of its lines, and its mark of the slider's time."""
    series = models.ColumnDataSource(
        {name: [] for name in ("time", "history", "forecast", "lower", "upper")}, name="series"
    )
    frame = {"height": 250, "sizing_mode": "stretch_width", "toolbar_location": None, "tools": ""}
    chart = figure(title=" ", x_axis_type="datetime", name="chart", **frame)
    chart.line("time", "history", source=series, color=INK, legend_label="history")
    chart.line("time", "forecast", source=series, color=ACCENT, line_width=2, legend_label="forecast")
    chart.scatter("time", "forecast", source=series, color=ACCENT, size=3, legend_label="forecast")
    if band:
        chart.segment(
            "time",
            "lower",
            "time",
            "upper",
            source=series,
            color=ACCENT,
            alpha=0.3,
            line_width=5,
            legend_label=band,
        )
    chart.legend.update(
        location="top_right", orientation="horizontal", padding=0, margin=2, border_line_alpha=0
    )
    chart.add_layout(chart.legend[0], "above")
    chart.add_layout(now := models.Span(dimension="height", line_dash="dashed", line_color="grey"))
    return chart, series, now


def _mercator(degrees: np.ndarray) -> np.ndarray:
    lon, lat = np.radians(degrees).T
    return MERCATOR_RADIUS * np.array([lon, np.arcsinh(np.tan(lat))])
