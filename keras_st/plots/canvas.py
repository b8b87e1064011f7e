"""What all pictures share: their axes, colours and option checks."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np
import pandas as pd

from keras_st.errors import InputError, check_choice, require, some

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Arguments = ParamSpec("Arguments")

# Both colour maps change steadily in lightness, so they survive a grey printer.
AMOUNTS = "YlGnBu"
SPEEDS = "viridis"
INK, ACCENT, FAINT = "#1a1a1a", "#e8710a", "#d4d4d4"
CHART, MAP = (7.5, 3.2), (5.2, 4.8)


def picture(draw: Callable[Arguments, "Axes"]) -> Callable[Arguments, "Axes"]:
    """Refuse a misspelt or missing option, and name the extra if matplotlib is absent."""
    _, *parameters = inspect.signature(draw).parameters.values()

    @wraps(draw)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> "Axes":
        require("matplotlib", "plot")
        for option in options:
            check_choice("plot option", option, [parameter.name for parameter in parameters])
        if missing := [f"{p.name}=" for p in parameters if p.default is p.empty and p.name not in options]:
            raise InputError(f"This picture needs {' and '.join(missing)}.")
        return draw(*arguments, **options)

    return checked


def axes(ax: "Axes | None", size: tuple[float, float] = CHART, **labels: str) -> "Axes":
    """`ax` or a new figure's, with these titles and labels as plain text."""
    from matplotlib import pyplot

    ax = ax or pyplot.subplots(figsize=size, layout="compressed")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**{name: plain(text) for name, text in labels.items()})
    return ax


def map_axes(ax: "Axes | None", latitudes: Any, title: str) -> "Axes":
    """Axes in degrees, on which a metre east is as long as a metre north."""
    ax = axes(ax, MAP, title=title, xlabel="Longitude (°)", ylabel="Latitude (°)")
    ax.set_aspect(1 / np.cos(np.radians(np.nanmedian(latitudes))))
    ax.ticklabel_format(useOffset=False)
    ax.locator_params(axis="x", nbins=3)
    return ax


def colour_bar(ax: "Axes", drawn: Any, label: str, **options: Any) -> None:
    ax.figure.colorbar(drawn, ax=ax, label=plain(label), shrink=0.85, **options)


def plain(text: object) -> str:
    """Text that matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")


def pick(what: str, wanted: object, amounts: pd.Series) -> Any:
    """The id in the index of `amounts` that reads as `wanted`; by default, the one with the most."""
    if wanted is None:
        return amounts.idxmax()
    found = amounts.index[amounts.index.astype(str) == str(wanted)]
    if found.empty:
        raise InputError(f"There is no {what} {wanted!r} to draw. Choose from: {some(amounts.index)}.")
    return found[0]


def hour_grid(ax: "Axes", table: pd.DataFrame, label: str) -> None:
    """Draw a table whose columns are hours of the day, with its first row on top."""
    ax.set_xlabel("Hour of the day")
    values = table.reindex(columns=range(24)).to_numpy(float)
    drawn = ax.imshow(values, cmap=AMOUNTS, vmin=0, aspect="auto", extent=(0, 24, len(table) - 0.5, -0.5))
    ax.set_xticks(range(0, 25, 3))
    ax.set_yticks(range(len(table)), map(plain, table.index))
    colour_bar(ax, drawn, label)
