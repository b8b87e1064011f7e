from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from tests.conformance.cases.demand import with_weather

DEMAND = sample_demand(days=28, shape=(4, 4))
SINCE = "2024-03-25"
TRAIN = DEMAND.until(SINCE)


@pytest.fixture(scope="module")
def last():
    return kst.fit("last", TRAIN)


@pytest.fixture(scope="module")
def network():
    return kst.fit("dmvst", with_weather(TRAIN), epochs=1, verbose=0)


def stations(demand, ids):
    regions = demand.regions.iloc[: len(ids)].assign(id=ids)
    layout = replace(demand.layout, regions=regions, grid=False, bounds=None)
    return replace(demand, counts=demand.counts[:, : len(ids)], layout=layout)


def test_a_forecast_by_hand():
    demand = kst.Demand.from_array(np.arange(40).reshape(20, 1, 2), "2024-01-01", "1h")
    forecast = kst.fit("last", demand).predict(demand, horizon=2)
    assert forecast.astype({"time": str}).to_numpy().tolist() == [
        ["2024-01-01 20:00:00", 0, "pickups", 38],
        ["2024-01-01 20:00:00", 1, "pickups", 39],
        ["2024-01-01 21:00:00", 0, "pickups", 38],
        ["2024-01-01 21:00:00", 1, "pickups", 39],
    ]


def test_metrics_equal_scikit_learns(last):
    result = last.evaluate(DEMAND, SINCE, min_actual=10)
    actual, predicted = DEMAND.counts[len(TRAIN) :].ravel(), DEMAND.counts[len(TRAIN) - 1 : -1].ravel()
    large, deciles = actual >= 10, last.evaluate(DEMAND, SINCE, quantiles=np.arange(1, 10) / 10).frame
    losses = [metrics.mean_pinball_loss(actual, deciles[f"q{n}0"], alpha=n / 10) for n in range(1, 10)]
    assert result.metrics == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(actual, predicted),
            "mae": metrics.mean_absolute_error(actual, predicted),
            "mape": 100 * metrics.mean_absolute_percentage_error(actual[large], predicted[large]),
            "mape_count": large.sum(),
            "wape": 100 * np.abs(actual - predicted).sum() / actual.sum(),
            "bias": 100 * (predicted.sum(dtype=float) / actual.sum() - 1),
            "wql": 2 * np.mean(losses) / actual.mean(),
        }
    )
    assert result.by("hour").index.tolist() == list(range(24))
    assert result.by("region")["mae"].mean() == pytest.approx(result.metrics["mae"])


def test_unknown_steps_are_not_scored(last):
    gappy = replace(DEMAND, observed=DEMAND.times.day != 27)
    assert set(last.evaluate(gappy, SINCE).frame["time"].dt.day) == {25, 26, 28, 29, 30, 31}


@pytest.mark.filterwarnings("ignore:No weather forecast")
def test_a_day_ahead_score_equals_the_forecast_made_at_midnight(network):
    demand = with_weather(DEMAND)
    frame = network.evaluate(demand, SINCE, horizon=48, every="1D").frame
    assert frame["origin"].unique().tolist() == pd.date_range(SINCE, periods=7).tolist()
    forecast = network.predict(demand.until("2024-03-27"), horizon=48)
    np.testing.assert_allclose(
        frame[frame["origin"] == "2024-03-27"]["predicted"], forecast["forecast"], rtol=1e-3
    )


def test_a_weather_forecast_is_used_and_its_absence_is_noted(network):
    demand = with_weather(TRAIN)
    with pytest.warns(kst.DataWarning, match="last reading is held"):
        held = network.predict(demand, horizon=2)
    storm = network.predict(demand, 2, weather=pd.DataFrame({"time": ["2024-03-25 00:10"], "rain": [5.0]}))
    same = np.isclose(held["forecast"], storm["forecast"]).reshape(2, -1)
    assert same[0].all()
    assert not same[1].all()
    with pytest.raises(kst.InputError, match="readings rain are missing"):
        network.predict(TRAIN)


@pytest.mark.parametrize("level", [80, 90])
def test_intervals_cover_and_widen_with_the_horizon(last, level):
    frame = last.evaluate(DEMAND, SINCE, horizon=12, level=level).frame
    assert frame["actual"].between(frame["lower"], frame["upper"]).mean() == pytest.approx(
        level / 100, abs=0.05
    )
    assert frame["lower"].min() == 0
    width = (frame["upper"] - frame["lower"]).groupby(frame["step"]).mean()
    assert width[12] > 1.25 * width[1]


def test_empty_cells_do_not_narrow_the_intervals_of_the_others():
    rates = np.r_[np.full(980, 0.002), np.full(10, 0.3), np.full(10, 0.7)]
    counts = np.random.default_rng(0).poisson(rates, (28 * 48, 1_000)).reshape(-1, 25, 40)
    demand = kst.Demand.from_array(counts, DEMAND.start)
    result = kst.fit("ha", demand.until(SINCE), period="day").evaluate(demand, level=90)
    frame = result.frame
    for first in (980, 990):
        assert 87 < result.score(frame[frame["region"].between(first, first + 9)])["coverage"] < 97
    assert (np.floor(frame["upper"]) >= frame["lower"]).all()


def test_stations_are_matched_by_id_and_differences_named():
    predictor = kst.fit("last", stations(TRAIN, ["a", "b", "c"]))
    later = stations(DEMAND, ["c", "new", "a"])
    with pytest.warns(kst.DataWarning) as notes:
        forecast = predictor.predict(later).set_index("region")["forecast"]
    assert forecast.to_dict() == {"a": later.counts[-1, 2, 0], "b": 0, "c": later.counts[-1, 0, 0]}
    assert [str(note.message).split(": ")[1] for note in notes] == ["new.", "b."]
    assert set(predictor.update(later).predict(later)["region"]) == {"a", "b", "c", "new"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.predict(sample_demand(2, (3, 3))), r"grid \(3, 3\).*like=predictor"),
        (lambda p: p.predict(kst.Demand.from_array(DEMAND.values, DEMAND.start, "1h")), "step 60min"),
        (lambda p: p.predict(DEMAND.values), "must be Demand"),
        (lambda p: p.predict(DEMAND, horizon=0), "horizon must be"),
        (lambda p: p.predict(DEMAND, horizon=10**9), "horizon must be"),
        (lambda p: p.predict(DEMAND, level=0.9), "percentage"),
        (lambda p: p.predict(DEMAND, weather="rain.csv"), "fitted without weather"),
        (lambda p: p.evaluate(DEMAND.since(SINCE), SINCE), "Pass the earlier data too"),
        (lambda p: p.evaluate(DEMAND, "2025-01-01"), "Nothing to score"),
        (lambda p: p.evaluate(DEMAND, SINCE, every="45min"), "whole number of steps"),
        (lambda p: kst.fit("dmvst", DEMAND.until("2024-03-04 05:00")), "8 steps of history"),
        (lambda p: kst.fit("dmvst", DEMAND.until("2020-01-01")), "is empty"),
        (lambda p: kst.fit("ha", DEMAND, validation=0).predict(DEMAND, level=90), "Fit with validation="),
        (lambda p: kst.fit("ha", DEMAND, validation="2030-01-01"), "nothing to validate on"),
    ],
)
def test_bad_input_names_the_cause(last, call, message):
    with pytest.raises(kst.InputError, match=message):
        call(last)
