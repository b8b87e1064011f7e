"""Pictures that suit every task: the training curve, and a metric by group."""

from calendar import day_abbr
from typing import TYPE_CHECKING, Any

import pandas as pd

from keras_st.errors import InputError, check_choice
from keras_st.plots.canvas import ACCENT, FAINT, INK, axes, picture, plain
from keras_st.tasks.task import find_task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from keras_st.tasks.evaluation import Evaluation
    from keras_st.tasks.predictor import Predictor

MAX_BARS = 200
MAX_TICKS = 24


@picture
def training_curve(predictor: "Predictor", *, metric: str = "loss", ax: "Axes | None" = None) -> "Axes":
    """A column of `predictor.history` by epoch, in training and validation, with each stage of the fit."""
    history, name = predictor.history, predictor.card.name
    if history.empty:
        raise InputError(f"{name!r} is not trained in epochs, so it has no training curve.")
    check_choice("metric", metric, history.columns.drop("stage"))
    ax = axes(ax, title=f"Training {name}", xlabel="Epoch", ylabel=metric)
    lines = {metric: ("training", "o-", INK), f"val_{metric}": ("validation", "s--", ACCENT)}
    legend = {}
    for _, stage in history.groupby(history["stage"].ne(history["stage"].shift()).cumsum()):
        for column, (label, style, colour) in lines.items():
            if column in stage and stage[column].notna().any():
                (legend[label],) = ax.plot(stage[column], style, color=colour, markersize=4)
        edge = stage.index[-1] + 0.5
        ax.axvline(edge, color=FAINT, zorder=0)
        spot: dict[str, Any] = {
            "xycoords": ax.get_xaxis_transform(),
            "xytext": (-2, 0),
            "textcoords": "offset points",
        }
        ax.annotate(
            stage["stage"].iloc[0], (edge, 0.99), rotation=90, ha="right", va="top", color="grey", **spot
        )
    ax.margins(y=0.15)
    ax.locator_params(axis="x", integer=True)
    ax.legend(legend.values(), legend, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


@picture
def metric_by(
    evaluation: "Evaluation", *, key: str = "hour", metric: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """A bar for each row of `evaluation.by(key)`: `"hour"`, `"weekday"`, or a column of its frame."""
    if key in evaluation.frame and (count := evaluation.frame[key].nunique()) > MAX_BARS:
        raise InputError(f"{key!r} has {count:,} values, over the limit of {MAX_BARS} bars. Use by({key!r}).")
    scores, label = scores_by(evaluation, key, metric)
    names = [day_abbr[day] for day in scores.index] if key == "weekday" else list(map(plain, scores.index))
    ax = axes(ax, title=f"{evaluation.predictor.card.name} by {key}", xlabel=key.capitalize(), ylabel=label)
    ax.bar(range(len(scores)), scores, color=ACCENT)
    every = -(-len(names) // MAX_TICKS)
    rotation = 90 if max(map(len, names)) * len(names) > 80 * every else 0
    ax.set_xticks(range(0, len(names), every), names[::every], rotation=rotation)
    return ax


def scores_by(evaluation: "Evaluation", key: str, metric: str | None) -> tuple[pd.Series, str]:
    """One metric by `key`, and its name with its unit."""
    task = evaluation.predictor.card.task
    metric = metric or find_task(task).primary_metric
    check_choice("metric", metric, evaluation.metrics)
    error = " (s)" if task == "travel_time" else " (trips)"
    units = {"rmse": error, "mae": error} | dict.fromkeys(("mape", "wape", "coverage"), " (%)")
    return evaluation.by(key)[metric], metric.upper() + units.get(metric, "")
