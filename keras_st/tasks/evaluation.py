"""Scores, and the rows that they come from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from keras_st.errors import check_choice

Metrics = dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` returns.

    Attributes:
        frame: One row per target: its keys, `actual` and `predicted`.
        score: Computes the metrics of any such rows.
        predictor: The predictor that was scored.

    Example:
        >>> demand = kst.datasets.sample_demand(days=9, shape=(2, 2))
        >>> result = kst.fit("ha", demand.until("2024-03-12")).evaluate(demand)
        >>> len(result.by("region"))
        4
    """

    frame: pd.DataFrame
    score: Callable[[pd.DataFrame], Metrics]
    predictor: Any

    @cached_property
    def metrics(self) -> Metrics:
        return self.score(self.frame)

    def by(self, key: str) -> pd.DataFrame:
        """The metrics by a column of `frame`, by `"hour"` or by `"weekday"` (0 is Monday)."""
        check_choice("key", key, [*self.frame.columns, "hour", "weekday"])
        times = self.frame.select_dtypes("datetime").iloc[:, 0].dt
        values = (
            self.frame[key] if key in self.frame else getattr(times, {"weekday": "day_of_week"}.get(key, key))
        )
        scores = {value: self.score(rows) for value, rows in self.frame.groupby(values, observed=True)}
        return pd.DataFrame.from_dict(scores, orient="index").rename_axis(key)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw the predictions or their errors. See `keras_st.plots`."""
        from keras_st.plots import plot_evaluation

        return plot_evaluation(self, kind, **options)

    def __repr__(self) -> str:
        scores = ", ".join(
            f"{name} {value:{',' if isinstance(value, int) else '.4g'}}"
            for name, value in self.metrics.items()
        )
        return f"{self.predictor.card.name} on {len(self.frame):,} targets: {scores}"


def error_metrics(frame: pd.DataFrame, min_actual: float | None = None) -> Metrics:
    """RMSE, MAE and WAPE over all rows, and MAPE over actuals above zero or from `min_actual` up.

    MAPE, WAPE and, where the rows have intervals, their coverage are in percent.
    """
    actual = frame["actual"].to_numpy(np.float64)
    error = np.abs(frame["predicted"].to_numpy(np.float64) - actual)
    large = (actual > 0) & (actual >= (min_actual or 0))
    metrics = {
        "rmse": float(np.sqrt(np.mean(error**2))),
        "mae": float(error.mean()),
        "mape": float(100 * np.mean(error[large] / actual[large])) if large.any() else np.nan,
        "mape_count": int(large.sum()),
        "wape": float(100 * error.sum() / actual.sum()) if actual.any() else np.nan,
    }
    for suffix in (name.removeprefix("lower") for name in frame.columns if str(name).startswith("lower")):
        inside = frame["actual"].between(frame[f"lower{suffix}"], frame[f"upper{suffix}"])
        metrics[f"coverage{suffix}"] = float(100 * inside.mean())
    return metrics
