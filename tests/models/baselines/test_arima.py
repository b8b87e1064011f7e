import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen
from statsmodels.tsa.arima.model import ARIMA

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from keras_st.models.baselines.demand.arima import lag_weights


@pytest.mark.parametrize("d", [0, 1])
def test_the_weights_forecast_as_the_kalman_filter_does(d):
    series = lfilter([1, 0.4], [1, -0.5, -0.2], np.random.default_rng(0).normal(size=2_000))
    series = series.cumsum() if d else series
    fitted, _ = hannan_rissanen(np.diff(series, d), 2, 1, unbiased=False)
    expected = ARIMA(series[-12:], order=(2, d, 1), trend="n").filter(fitted.params).forecast()[0]
    assert lag_weights(series, (2, d, 1), 12) @ series[-12:] == pytest.approx(expected, abs=1e-4)


def test_sparse_short_and_repeating_series_get_tame_weights():
    rng = np.random.default_rng(0)
    for length in (9, 30, 100, 101, 600):
        steps = np.arange(length)
        odd = [steps * 0, steps, steps % 2, steps % 7, steps == 0, steps == length - 1, steps > length // 2]
        for series in [*odd, *(rng.poisson(rate, length) for rate in [0.01, 0.03, 0.1, 5] * 5)]:
            assert np.abs(lag_weights(series.astype(float), (3, 0, 1), 12)).max() < 5


@pytest.mark.parametrize(
    ("order", "message"), [((1, 1), "must be .p, d, q"), ((1, -1, 0), "order's d"), ((20, 0, 0), "history")]
)
def test_a_bad_order_is_refused(order, message):
    with pytest.raises(kst.InputError, match=message):
        kst.fit("arima", sample_demand(days=2, shape=(2, 2)), order=order)
