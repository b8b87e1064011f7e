"""Split conformal prediction: how large an error was exceeded how rarely on validation data."""

from numbers import Real
from typing import Any

import numpy as np

from keras_st.errors import InputError

LEVELS = np.array([0, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 88, 90, 92, 95, 97, 98, 99, 99.5, 99.9])


def error_quantiles(scores: np.ndarray) -> list[float]:
    """The score at each of `LEVELS`, with the finite-sample correction."""
    shares = np.minimum(LEVELS / 100 * (1 + 1 / len(scores)), 1)
    return [float(f"{value:.4g}") for value in np.quantile(scores, shares, method="higher")]


def at_level(quantiles: Any, level: float) -> np.ndarray:
    """Read `level` off the last axis of stored `error_quantiles`."""
    if quantiles is None:
        raise InputError(
            "Intervals are calibrated on validation data, and this fit had none. Fit with validation=."
        )
    check_level(level)
    return np.apply_along_axis(lambda row: np.interp(level, LEVELS, row), -1, np.asarray(quantiles))


def check_level(level: Any) -> None:
    if not isinstance(level, Real) or not 1 < float(level) <= LEVELS[-1]:
        raise InputError(f"level={level!r} must be a percentage above 1 and up to {LEVELS[-1]}, such as 90.")
