"""An ARIMA model for each region and channel."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_toeplitz
from tqdm import tqdm

from keras_st.errors import InputError, check_count, require
from keras_st.inputs.batches import Arrays
from keras_st.inputs.demand.schema import reorder_regions
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.job import Job

# However large the city, each series keeps this many of its latest steps.
MIN_STEPS = 500


@dataclass
class Arima(Estimator):
    """With its parameters fixed, an ARIMA forecast is a weighted sum of the last `history` steps.

    Attributes:
        mean: `[region, channel]`. An unknown step reads as this.
        weights: `[lag, region, channel]`, oldest first, on the departures from the mean.
    """

    mean: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, job: Job, *, order: Sequence[int] = (3, 0, 1)) -> Self:
        require("statsmodels", "baselines")
        profile, history = job.profile, job.profile.window.history
        if np.shape(order) != (3,):
            raise InputError(f"order must be (p, d, q), such as (3, 0, 1), not {order!r}.")
        for name, value in zip("pdq", order, strict=True):
            check_count(f"order's {name}", value, least=0)
        check_count(f"With order={tuple(order)}, history", history, least=max(order[0], 1) + order[1])
        most = max(job.config.recipe.epoch_targets // len(profile.mean), MIN_STEPS)
        counts = profile.data.counts[np.flatnonzero(profile.trained)[-most:]]
        every_series = counts.reshape(len(counts), -1).T.astype(float)
        bar = tqdm(every_series, "arima fit", unit="series", disable=not job.run.verbose)
        weights = np.stack([lag_weights(series, order, history) for series in bar], axis=1)
        weights = weights.reshape(history, *profile.mean.shape)
        if job.previous:
            # The latest days alone count for their share of all that has been seen.
            previous: Any = job.previous
            ids = previous.layout.regions["id"], profile.layout.regions["id"]
            known = reorder_regions(np.ones_like(previous.estimator.mean), *ids)
            kept = known * max(1 - profile.trained.sum() / profile.seasons.length, 0)
            weights += kept * (reorder_regions(previous.estimator.weights, *ids) - weights)
        return cls(profile.mean, weights.astype(np.float32))

    def __call__(self, inputs: Arrays) -> np.ndarray:
        counts, observed = (inputs[name][:, :, -len(self.weights) :] for name in ("counts", "observed"))
        return self.mean + np.einsum("brlnc,brl,lnc->brnc", counts - self.mean, observed > 0, self.weights)


def lag_weights(series: np.ndarray, order: Sequence[int], history: int) -> np.ndarray:
    """The best linear forecast from `history` steps, oldest first, under the model fitted to `series`."""
    p, d, q = order
    covariances = _autocovariances(np.diff(series, d), p, q, history - d + 1)
    polynomial = np.r_[1, -solve_toeplitz(covariances[:-1], covariances[1:])]
    for _ in range(d):
        polynomial = np.convolve(polynomial, [1, -1])
    return -polynomial[:0:-1]


def _autocovariances(series: np.ndarray, p: int, q: int, count: int) -> np.ndarray:
    """Those of the fitted ARMA process, up to a factor.

    Hannan and Rissanen's regressions take milliseconds where maximum likelihood takes seconds. If
    they give no stationary process, a plain autoregression stands in; for a constant series, noise.
    """
    from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen
    from statsmodels.tsa.arima.estimators.yule_walker import yule_walker
    from statsmodels.tsa.arima_process import ArmaProcess

    if len(series) <= 2 * (p + q + 1) or np.ptp(series) == 0 or p + q == 0:
        return np.eye(count)[0]
    process = None
    # The long autoregression of the first stage needs rows to spare.
    if len(series) >= 25 * (p + q):
        with warnings.catch_warnings(action="ignore"):
            fitted, _ = hannan_rissanen(series, p, q, unbiased=False)
        process = ArmaProcess.from_coeffs(fitted.ar_params, fitted.ma_params)
    if process is None or not process.isstationary:
        process = ArmaProcess.from_coeffs(yule_walker(series, p + q)[0].ar_params)
    return process.acovf(count)
