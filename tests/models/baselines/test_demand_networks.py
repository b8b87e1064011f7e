"""Every demand baseline learns, and copes with data that is not a tidy grid."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from tests.conformance.cases.demand import with_weather

CLASSICAL = ["arima", "ols", "ridge", "lasso", "lightgbm", "xgboost"]
NEURAL = ["mlp", "stid", "dcrnn", "deepst", "stresnet"]


def stations(count):
    """Four days with two channels, weather, an outage, and a first station that is never used."""
    city = with_weather(sample_demand(days=4, shape=(3, 4)))
    chosen = [0, 4, 5, 6, 9, 10, 2][:count]
    counts = np.concatenate([city.counts, np.roll(city.counts, 1, axis=0)], axis=-1)[:, chosen]
    observed = ~np.isin(np.arange(len(city)), range(70, 80))
    counts[:, 0] = counts[~observed] = 0
    regions = city.regions.iloc[chosen].assign(id=[f"s{cell}" for cell in chosen]).reset_index(drop=True)
    layout = replace(city.layout, regions=regions, channels=("out", "in"), grid=False, bounds=None)
    return replace(city, counts=counts, observed=observed, layout=layout)


@pytest.mark.parametrize("name", CLASSICAL + NEURAL)
def test_three_days_of_stations_are_learnt_and_an_update_adds_a_station(name):
    demand = stations(6)
    train = demand.until("2024-03-07")
    options = {"epochs": 3, "refit": 0} if name in NEURAL else {}
    predictor = kst.fit(name, train, verbose=0, **options)
    result = predictor.evaluate(demand)
    error_of_the_mean = np.sqrt(np.mean((demand.counts[len(train) :] - train.counts.mean(0)) ** 2))
    assert result.metrics["rmse"] < 0.75 * error_of_the_mean
    assert result.frame.query("region == 's0'")["predicted"].mean() < 1

    grown = stations(7).since("2024-03-07")
    forecast = predictor.update(grown, verbose=0).predict(grown)
    assert forecast["region"].nunique() == 7
    assert forecast["forecast"].between(0, demand.counts.max()).all()


@pytest.mark.parametrize("name", ["arima", "ridge", "lightgbm", "deepst"])
@pytest.mark.parametrize(("step", "steps", "level"), [("5min", 500, 0), ("1D", 40, 300)])
def test_one_cell_with_steps_from_five_minutes_to_a_day(name, step, steps, level):
    values = np.random.default_rng(0).poisson(level, (steps, 1, 1))
    demand = kst.Demand.from_array(values, pd.Timestamp("2024-03-04"), step)
    options = {"epochs": 3, "refit": 0} if name in NEURAL else {}
    forecast = kst.fit(name, demand, verbose=0, **options).predict(demand, horizon=3)["forecast"]
    np.testing.assert_allclose(forecast, level, rtol=0.3, atol=0.05)
