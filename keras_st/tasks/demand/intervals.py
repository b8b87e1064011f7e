"""Conformal intervals for counts, by the size of the forecast and the steps ahead.

An interval always holds the whole number nearest its forecast. Without that, one around 0.05 would be
narrowed until it held no count at all, to miss as often as the level allows.
"""

from typing import Any

import numpy as np

from keras_st.tasks.conformal import at_level, error_quantiles

# Errors are pooled within these ranges of forecast size and of steps ahead.
SIZE_EDGES = np.array([0.1, 0.2, 0.5, 1, 3, 10, 30, 100, 300, 1_000, 10_000])
AHEAD_EDGES = np.array([2, 3, 5, 9, 17])
MIN_ERRORS = 100


def calibrate(actual: np.ndarray, forecast: np.ndarray, ahead: np.ndarray) -> list[list[list[float]]]:
    """Error quantiles by range of steps ahead and of size, from flat arrays of validation targets."""
    scores = np.abs(actual - forecast) / _spread(forecast) * (actual != forecast.round())
    rows, columns = np.digitize(ahead, AHEAD_EDGES), np.digitize(forecast, SIZE_EDGES)
    table = []
    for row in range(rows.max() + 1):
        nearest = _nearest(rows, row)
        table.append(
            [
                error_quantiles(scores[nearest][_nearest(columns[nearest], c)])
                for c in range(len(SIZE_EDGES) + 1)
            ]
        )
    return table


def bounds(calibration: Any, level: float, forecast: np.ndarray, ahead: np.ndarray) -> dict[str, np.ndarray]:
    # Looking further ahead never makes a forecast surer; a dip there is sampling noise.
    widths = np.maximum.accumulate(at_level(calibration, level), axis=0)
    row = np.digitize(ahead, AHEAD_EDGES).clip(max=len(widths) - 1)
    reach = (widths[row, np.digitize(forecast, SIZE_EDGES)] * _spread(forecast)).astype(np.float32)
    nearest = forecast.round()
    return {"lower": (forecast - reach).clip(0, nearest), "upper": np.maximum(forecast + reach, nearest)}


def _spread(forecast: np.ndarray) -> np.ndarray:
    """Roughly how errors grow with the forecast: Poisson noise, and a share of the level."""
    return np.sqrt(0.1 + forecast + 0.02 * forecast**2)


def _nearest(groups: np.ndarray, group: int) -> np.ndarray:
    """Marks the members of `group`, and of as many groups around it as make up enough errors."""
    distance = np.abs(groups - group)
    enough = np.searchsorted(np.bincount(distance).cumsum(), min(MIN_ERRORS, len(groups)))
    return distance <= enough
