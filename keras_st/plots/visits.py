"""Pictures of visits and of next-place models."""

from calendar import day_abbr
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError, check_count
from keras_st.plots.canvas import (
    ACCENT,
    AMOUNTS,
    INK,
    axes,
    colour_bar,
    hour_grid,
    map_axes,
    pick,
    picture,
    plain,
)
from keras_st.tasks.task import check_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from keras_st.tasks.evaluation import Evaluation
    from keras_st.tasks.next_place.predictor import NextPlacePredictor

MARKERS = "os^D"
LONGEST_LABEL = 32


@picture
def visits_map(visits: Visits, *, ax: "Axes | None" = None) -> "Axes":
    """Each place, darker and larger with its visits. `visits.of(user).plot()` shows one person's."""
    from matplotlib.colors import LogNorm

    check_data(visits, Visits)
    rows = visits.frame.reindex(columns=["place", "lon", "lat"]).dropna()
    if rows.empty:
        raise InputError("These visits have no coordinates to draw. Name lat and lon with columns=.")
    by_place = rows.groupby("place", observed=True)
    places = by_place.median().assign(visits=by_place.size()).sort_values("visits")
    counts = places["visits"]
    ax = map_axes(ax, places["lat"], f"{len(rows):,} visits to {len(places):,} places")
    sizes = np.clip(400 / np.sqrt(len(places)), 4, 40) * (1 + 3 * counts / counts.max())
    style: dict[str, Any] = {"cmap": AMOUNTS, "norm": LogNorm(), "edgecolors": "grey", "linewidths": 0.2}
    colour_bar(ax, ax.scatter(places["lon"], places["lat"], sizes, counts, **style), "Visits")
    return ax


@picture
def rank_curve(evaluation: "Evaluation", *, top_k: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Acc@k for each k. Models drawn on the same `ax` get their own markers."""
    check_count("top_k", top_k, most=1_000)
    ks, ranks = np.arange(1, top_k + 1), np.sort(evaluation.frame["rank"])
    ax = axes(ax, title="Is the next place among the first k?", xlabel="k", ylabel="Acc@k")
    accuracy = np.searchsorted(ranks, ks, "right") / len(ranks)
    ax.plot(
        ks,
        accuracy,
        marker=MARKERS[len(ax.lines) % len(MARKERS)],
        label=plain(evaluation.predictor.card.name),
    )
    ax.set_ylim(0, 1)
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, loc="lower right")
    return ax


@picture
def attention_week(
    predictor: "NextPlacePredictor", *, data: Visits, user: object = None, ax: "Axes | None" = None
) -> "Axes":
    """When in the week the visits fell that one user's next prediction attends to.

    By default the user is the one with the most visits. A place, or a slot of the week, stands as its
    latest visit.
    """
    check_data(data, Visits)
    user = pick("user", user, data.frame["user"].value_counts())
    own = predictor.aligned(data.of(user))
    attended, now = predictor.attention(own), own.frame["time"].iloc[-1]
    times, week = attended["time"].dt, attended["weight"]
    table = week.groupby([times.day_of_week, times.hour]).sum().unstack().reindex(range(7))
    ax = axes(
        ax, title=f"Attention of {predictor.card.name} for user {_short(user)}", ylabel="Day of the week"
    )
    hour_grid(ax, table.set_axis(list(day_abbr)), "Attention weight")
    style: dict[str, Any] = {"color": "white", "markeredgecolor": INK, "markersize": 11}
    ax.plot(now.hour + 0.5, now.weekday(), "*", label="latest visit", **style)
    ax.legend(frameon=False, loc="upper right", bbox_to_anchor=(1.02, -0.1), handletextpad=0)
    return ax


@picture
def place_contexts(
    predictor: "NextPlacePredictor", *, data: Visits, place: object = None, ax: "Axes | None" = None
) -> "Axes":
    """CTLE's vectors for the visits to one place, by default the busiest, on their two principal components.

    Colour is the hour and shape is the place before. A static embedding would be one point.
    """
    from sklearn.decomposition import PCA

    data = predictor.aligned(data)
    counts = data.frame["place"].value_counts()
    place = pick("place", place, counts)
    if counts[place] < 2:
        raise InputError(f"Place {place!r} has under two visits, so no contexts to compare. Choose another.")
    visitors = data.of(*data.frame.loc[data.frame["place"] == place, "user"].unique())
    frame, here = visitors.frame, visitors.frame["place"] == place
    points = PCA(2, random_state=0).fit_transform(predictor.embed(visitors).to_numpy()[here])
    hours = frame["time"][here].dt.hour
    before = ("after " + frame["place"].astype("str").shift()).mask(visitors.opens, "first of a session")
    before = before[here]
    common = before.value_counts().index[: len(MARKERS) - 1]
    groups = {name: before == name for name in common} | {"after another place": ~before.isin(common)}

    labels = {"xlabel": "First principal component", "ylabel": "Second principal component"}
    ax = axes(ax, (6.5, 4.8), title=f"Place {_short(place)} in {len(points):,} contexts", **labels)
    for marker, (name, rows) in zip(MARKERS, groups.items(), strict=False):
        if rows.any():
            style: dict[str, Any] = {
                "cmap": AMOUNTS,
                "vmin": 0,
                "vmax": 24,
                "edgecolors": INK,
                "linewidths": 0.5,
            }
            drawn = ax.scatter(
                points[rows, 0],
                points[rows, 1],
                c=hours[rows],
                marker=marker,
                label=plain(_short(name)),
                **style,
            )
    colour_bar(ax, drawn, "Hour of the day", ticks=range(0, 25, 6))
    legend = ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.14))
    for handle in legend.legend_handles:
        handle.set(array=None, facecolor=ACCENT)  # type: ignore[union-attr]
    return ax


def _short(label: object) -> str:
    """A long id loses its middle, since either end may be what tells it from the others."""
    text, half = str(label), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"
