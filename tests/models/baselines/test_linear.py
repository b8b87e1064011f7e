import numpy as np
import pytest
from sklearn.linear_model import Lasso, LinearRegression, Ridge

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from keras_st.models.baselines.demand.linear import departures, moments, solve
from keras_st.models.baselines.demand.rows import FeatureRows


@pytest.mark.parametrize("kind", ["ols", "ridge", "lasso"])
def test_a_fit_from_moments_equals_one_from_all_the_rows(kind):
    rng = np.random.default_rng(0)
    varied, weights = rng.normal(3, [1, 5, 0.1, 2], (500, 4)), rng.uniform(0.1, 2, 500)
    labels = varied @ [1, -0.3, 0, 0.02] + rng.normal(size=500)
    rows = FeatureRows(np.c_[varied, np.full(500, 0.7)], None, 0, 1, labels[:, None])
    coefficients = solve(moments(rows, weights[:, None])[0], 0 if kind == "ols" else 0.1, kind == "lasso")

    *spreads, spread = np.sqrt(np.cov(np.c_[varied, labels].T, aweights=weights, ddof=0).diagonal())
    reference = {"ols": LinearRegression(), "ridge": Ridge(0.1 * weights.sum()), "lasso": Lasso(0.1)}[kind]
    expected = reference.fit(varied / spreads, labels / spread, weights).predict(varied / spreads) * spread
    np.testing.assert_allclose(departures(rows, coefficients[None])[:, 0], expected, atol=1e-3)
    assert coefficients[-1] == 0


def test_an_update_adds_the_latest_days_and_counts_none_of_the_whole_twice():
    demand = sample_demand(days=9, shape=(2, 2))
    predictor = kst.fit("ridge", demand.until("2024-03-12"), verbose=0)

    def rows_seen(fitted):
        return fitted.estimator.products[0, 0, 0]

    assert rows_seen(predictor) == pytest.approx(4 * (8 * 48 - 8))
    assert rows_seen(predictor.update(demand, verbose=0)) == pytest.approx(4 * (9 * 48 - 8))
    latest = demand.since("2024-03-11 20:00")
    assert rows_seen(predictor.update(latest, verbose=0)) == pytest.approx(4 * (9 * 48 - 8))


@pytest.mark.parametrize("alpha", [0, -1, "1", float("nan")])
def test_a_bad_penalty_is_refused(alpha):
    with pytest.raises(kst.InputError, match="alpha must be a number above 0"):
        kst.fit("lasso", sample_demand(days=2, shape=(2, 2)), alpha=alpha)


def test_least_squares_refuses_fewer_targets_than_it_can_fit():
    with pytest.raises(kst.InputError, match="use 'ridge'"):
        kst.fit("ols", sample_demand(days=1, shape=(1, 1)))
