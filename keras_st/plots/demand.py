"""Pictures of demand, its forecasts and its models."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_st.data.demand.demand import Demand
from keras_st.errors import InputError, check_choice, check_count
from keras_st.plots.canvas import ACCENT, INK, axes, hour_grid, pick, picture
from keras_st.plots.regions import LISTED_REGIONS, region_map
from keras_st.plots.scores import scores_by

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from keras_st.tasks.demand.predictor import DemandPredictor
    from keras_st.tasks.evaluation import Evaluation


@picture
def demand_map(demand: Demand, *, channel: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Each region's mean over the known steps, on a square-root scale. The default channel is the first."""
    from matplotlib.colors import PowerNorm

    channel = channel or demand.channels[0]
    check_choice("channel", channel, demand.channels)
    if not demand.observed.any():
        raise InputError("There is no known step to draw. Check the times given to until() and since().")
    mean = demand.counts[..., demand.channels.index(channel)].sum(0, np.float64) / demand.known.sum(0).clip(1)
    label = f"Mean {channel} in {demand.layout.step_minutes} min"
    title = f"{demand.start:%Y-%m-%d} to {demand.times[-1]:%Y-%m-%d}"
    return region_map(demand.layout, mean, title, label, ax, norm=PowerNorm(0.5, vmin=0))


@picture
def forecast_series(
    evaluation: "Evaluation",
    *,
    region: object = None,
    channel: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Forecast against actual in one region, by default the busiest, with the interval if `level=` was given.

    Where forecasts from several origins overlap, each step shows the one made furthest ahead.
    """
    from matplotlib.dates import ConciseDateFormatter

    layout = evaluation.predictor.layout
    channel = channel or layout.channels[0]
    check_choice("channel", channel, layout.channels)
    rows = evaluation.frame[evaluation.frame["channel"] == channel]
    region = pick("region", region, rows.groupby("region")["actual"].sum())
    rows, ahead = rows[rows["region"] == region], f"{layout.step_minutes} min"
    if "step" in rows:
        rows = rows.sort_values("step").drop_duplicates("time", keep="last")
        ahead = f"up to {rows['step'].max() * layout.step_minutes / 60:g} h"
    # Unknown steps become gaps in the lines.
    series = rows.set_index("time").sort_index().asfreq(layout.step)

    title = f"Region {region}: {evaluation.predictor.card.name}, {ahead} ahead"
    ax = axes(ax, title=title, xlabel="Local time", ylabel=f"{channel} in {layout.step_minutes} min")
    ax.plot(series["actual"], ".", color=INK, markersize=3.5, label="actual", zorder=3)
    ax.plot(series["predicted"], color=ACCENT, linewidth=1.3, label="forecast")
    if "lower" in series:
        held = series["actual"].between(series["lower"], series["upper"]).sum() / len(rows)
        band = series.index, series["lower"], series["upper"]
        ax.fill_between(*band, color=ACCENT, alpha=0.25, linewidth=0, label=f"interval (holds {held:.0%})")
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.margins(x=0.01, y=0.15)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, ncols=3, loc="upper left")
    return ax


@picture
def error_map(evaluation: "Evaluation", *, metric: str = "rmse", ax: "Axes | None" = None) -> "Axes":
    """A metric for each region."""
    predictor, (scores, label) = evaluation.predictor, scores_by(evaluation, "region", metric)
    values = scores.reindex(predictor.layout.regions["id"]).to_numpy(float)
    return region_map(predictor.layout, values, f"{predictor.card.name} by region", label, ax)


@picture
def errors_by_region_and_hour(
    evaluation: "Evaluation", *, metric: str = "rmse", top: int = LISTED_REGIONS, ax: "Axes | None" = None
) -> "Axes":
    """A metric for each hour of the day in the `top` busiest regions."""
    check_count("top", top, most=100)
    by_region, table = evaluation.frame.groupby("region"), {}
    for region in by_region["actual"].sum().nlargest(top).index:
        own = replace(evaluation, frame=by_region.get_group(region))
        table[region], label = scores_by(own, "hour", metric)
    title = f"{evaluation.predictor.card.name} by region and hour"
    ax = axes(ax, (7.5, 1.5 + 0.16 * len(table)), title=title, ylabel="Region, busiest first")
    hour_grid(ax, pd.DataFrame(table).T, label)
    return ax


@picture
def similar_regions(
    predictor: "DemandPredictor", *, region: object = None, top: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """How near each region is to one, by default the busiest, in DMVST-Net's semantic embedding.

    That region is starred, and the `top` nearest are numbered. Quiet regions of a large map are blank.
    """
    from keras_st.tasks.demand.busy import busy_network, learnt_ids

    check_count("top", top)
    network = busy_network(predictor.model)
    if "semantic" not in [layer.name for layer in network.layers]:
        raise InputError(
            f"This {predictor.card.name!r} has no semantic view. Fit 'dmvst' with semantic=True."
        )
    totals = pd.Series(predictor.memory["totals"].sum((0, 2)), predictor.layout.regions["id"])
    vectors = pd.DataFrame(network.get_layer("semantic").embeddings.numpy(), learnt_ids(predictor))
    region = pick("region", region, totals[vectors.index])
    row = totals.index.get_loc(region)
    similarity = (vectors @ vectors.loc[region]).reindex(totals.index).to_numpy()
    nearest = pd.Series(similarity).drop(row).dropna().nlargest(top).index
    marks = {row: "★"} | {other: str(rank) for rank, other in enumerate(nearest, 1)}
    title = f"Weeks like region {region}'s"
    return region_map(predictor.layout, similarity, title, "Cosine similarity", ax, marks=marks)
