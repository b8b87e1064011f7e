"""Least squares, ridge and lasso: one regression per channel, pooled over the regions."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.models.baselines.demand.rows import FeatureRows, RowMaker
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.job import Job

CHUNK_ROWS = 20_000
# Directions with less of the variance than this are rounding noise between features that repeat each other.
MIN_VARIANCE = 1e-9


def moments(rows: FeatureRows, weights: np.ndarray) -> np.ndarray:
    """`[channel, column, column]`: the weighted products of a constant, the features and the label.

    They are all that a regression needs of its rows, and an update adds to them.
    """
    labels, size = rows.labels, rows.features.shape[1] + 2
    totals = np.zeros((labels.shape[1], size, size))
    for first in range(0, len(labels), CHUNK_ROWS):
        part = slice(first, first + CHUNK_ROWS)
        for channel, label in enumerate(labels[part].T):
            table = (
                np.c_[np.ones(len(label)), rows.features[part], label] * weights[part, channel, None] ** 0.5
            )
            totals[channel] += table.T @ table
    return totals


def solve(products: np.ndarray, alpha: float, lasso: bool = False) -> np.ndarray:
    """The intercept and slopes for one channel's `moments`. `alpha` applies to standardised columns."""
    from sklearn import linear_model

    means = products[0, 1:] / products[0, 0]
    covariance = products[1:, 1:] / products[0, 0] - np.outer(means, means)
    # A column that never varied, such as last week's lag in three days of data, gets no weight.
    varies = np.diag(covariance) > MIN_VARIANCE * (np.diag(covariance) + means**2) + 1e-12
    slopes = np.zeros(len(means) - 1)
    if varies[-1] and varies[:-1].any():
        spread = np.sqrt(np.diag(covariance)[varies])
        variances, axes = np.linalg.eigh(covariance[np.ix_(varies, varies)] / np.outer(spread, spread))
        # A square table with the same mean products as all the rows gives the same fit as they do.
        table = (axes * np.sqrt(np.where(variances > MIN_VARIANCE, variances, 0) * len(spread))).T
        if lasso:
            model = linear_model.Lasso(alpha, max_iter=100_000)
        else:
            model = linear_model.Ridge(alpha * len(table)) if alpha else linear_model.LinearRegression()
        model.set_params(fit_intercept=False).fit(table[:, :-1], table[:, -1])
        slopes[varies[:-1]] = model.coef_ * spread[-1] / spread[:-1]
    return np.r_[means[-1] - means[:-1] @ slopes, slopes]


def departures(rows: FeatureRows, coefficients: np.ndarray) -> np.ndarray:
    """`[row, channel]`: the regressions' estimates of the labels."""
    return (coefficients[:, 0] + rows.features @ coefficients[:, 1:].T).astype(np.float32)


@dataclass
class LeastSquares(Estimator):
    """Weighted least squares on the features of `dmvst` under the same preset.

    Attributes:
        row_maker: From a batch to features.
        products: The `moments` of all the rows so far.
        alphas: Each channel's penalty.
        coefficients: `[channel, 1 + feature]`.
    """

    row_maker: RowMaker
    products: np.ndarray
    alphas: np.ndarray
    coefficients: np.ndarray

    is_lasso: ClassVar[bool] = False

    @classmethod
    def fit(cls, job: Job, *, loss: str = "count") -> Self:
        return cls._fit(job, loss, [0.0])

    @classmethod
    def _fit(cls, job: Job, loss: str, candidates: list[float]) -> Self:
        """Fit with the penalty that does best on validation; without any, with the first."""
        row_maker = RowMaker.of(job)
        rows = row_maker.training(job)
        count, width = rows.features.shape
        if not (candidates[0] or job.previous) and count < 2 * width:
            raise InputError(
                f"'ols' cannot fit {width} features to {count} targets. Give more data, or use 'ridge'."
            )
        products = moments(rows, rows.weights(job, loss))
        alphas = np.full(len(products), candidates[0])
        if job.previous:
            previous: Any = job.previous.estimator
            alphas = previous.alphas
            if job.data.start > job.previous.card.period[0]:
                products += previous.products
        elif len(candidates) > 1 and (held_out := row_maker.validation(job)):
            for channel, tested in enumerate(moments(held_out, held_out.weights(job, loss))):
                fits = [np.r_[solve(products[channel], alpha, cls.is_lasso), -1] for alpha in candidates]
                alphas[channel] = candidates[np.argmin([fit @ tested @ fit for fit in fits])]
        coefficients = [solve(*pair, cls.is_lasso) for pair in zip(products, alphas, strict=True)]
        return cls(row_maker, products, alphas, np.stack(coefficients))

    def __call__(self, inputs: Arrays) -> np.ndarray:
        rows = self.row_maker(inputs)
        forecast = rows.base + rows.unit * departures(rows, self.coefficients)
        return forecast.reshape(*inputs["minute"].shape, *inputs["counts"].shape[-2:])

    def state(self) -> State:
        return self.row_maker.state() | {name: vars(self)[name] for name in _ARRAYS}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(RowMaker.restore(state), *(np.asarray(state[name]) for name in _ARRAYS))


_ARRAYS = ("products", "alphas", "coefficients")


class Ridge(LeastSquares):
    """With `alpha` times the squared slopes added to the mean loss; by default, chosen on validation."""

    @classmethod
    def fit(cls, job: Job, *, loss: str = "count", alpha: float | None = None) -> Self:
        if alpha is not None and not (isinstance(alpha, Real | float) and 0 < alpha < np.inf):
            raise InputError(
                f"alpha must be a number above 0, or None to choose it on validation, not {alpha!r}."
            )
        return cls._fit(
            job, loss, [1e-3, 1e-4, 3e-3, 0.01, 0.03, 0.1, 1.0] if alpha is None else [float(alpha)]
        )


class Lasso(Ridge):
    """With `alpha` times the absolute slopes added to half the mean loss."""

    is_lasso = True
