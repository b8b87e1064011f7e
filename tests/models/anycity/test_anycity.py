from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import keras_st as kst
from keras_st.data.clock import to_minutes
from keras_st.forecasting import _shared
from keras_st.models.anycity import weights
from keras_st.models.anycity.trainer import best_of
from keras_st.tasks.demand import direct
from keras_st.tasks.demand.direct_signatures import endpoints

START = pd.Timestamp("2024-03-04")


def rates(days, day=24, regions=12):
    """`[step, region, 1]`: a daily wave, halved at weekends."""
    time = (np.arange(days * day) + 0.5) / day
    rhythm = (1.1 - np.cos(2 * np.pi * time)) * np.where((time - 1 / 6) % 7 >= 5, 0.5, 1)
    return (rhythm[:, None] * np.geomspace(20, 200, regions) * 24 / day)[..., None]


def city(counts, day=24, positions=None, **options):
    regions = pd.DataFrame({"id": range(counts.shape[1])} | (positions or {}))
    return kst.Demand.from_array(counts, START, f"{1440 // day}min", regions=regions, **options)


def drawn(means):
    return np.random.default_rng(0).poisson(means).astype(float)


def maps(frame, column="forecast"):
    return frame[column].to_numpy().reshape(frame["time"].nunique(), -1)


@pytest.mark.parametrize("day", [288, 48, 24, 6, 1])
def test_a_week_ahead_is_near_the_true_rates_at_any_step(day):
    true = rates(35, day)
    found = maps(kst.forecast(city(drawn(true[: 28 * day]), day), "7D"))
    future = true[28 * day :, :, 0]
    assert np.abs(found - future).sum() / future.sum() < 0.08


def test_one_day_of_one_series_is_enough():
    true = rates(2)[:, -1:]
    found = maps(kst.forecast(city(drawn(true[:24]))))
    assert np.abs(found - true[24:, :, 0]).sum() / true[24:].sum() < 0.25


def test_quantiles_are_whole_ordered_and_near_poissons():
    true, chances = rates(31), [0.001, 0.1, 0.5, 0.9, 0.999]
    frame = kst.forecast(city(drawn(true[:720])), quantiles=chances, level=[50, 90])
    found = frame[["q0.1", "q10", "q50", "q90", "q99.9"]].to_numpy()
    assert (np.diff(found, prepend=0) >= 0).all()
    assert (found == found.round()).all()
    below = poisson.cdf(found[:, 1:4] - [1, 0, 0], true[720:].reshape(-1, 1)).mean(0)
    np.testing.assert_allclose(below, [0.1, 0.5, 0.9], atol=0.1)
    assert (np.diff(frame[["lower_90", "lower_50", "forecast", "upper_50", "upper_90"]]) >= 0).all()


def test_odd_regions_get_sensible_forecasts():
    true = rates(31)
    counts, future = drawn(true[:720]), true[720:, :, 0].sum(0)
    counts[:, 0], counts[:, 1], counts[:-48, 2], counts[-96:, 3] = 0, 7, 0, 0
    counts[:, 4], counts[:, 5] = counts[:, 4] / 1000, counts[:, 5] * 1e6
    frame = kst.forecast(city(counts), quantiles=0.5)
    totals = maps(frame).sum(0)
    assert totals[0] < 0.5
    assert totals[3] < 0.05 * future[3]
    np.testing.assert_allclose(maps(frame)[:, 1], 7, rtol=0.1)
    np.testing.assert_allclose(totals[[2, 4, 5]], future[[2, 4, 5]] * [1, 1e-3, 1e6], rtol=0.15)
    np.testing.assert_allclose(maps(frame, "q50").sum(0)[4], totals[4], rtol=0.1)


def test_unknown_counts_are_not_zeros():
    counts = drawn(rates(30))
    whole = maps(kst.forecast(city(counts))).sum(0)
    counts[-30:, 0] = counts[-100:-40] = np.nan
    np.testing.assert_allclose(maps(kst.forecast(city(counts))).sum(0), whole, rtol=0.08)


def test_a_holiday_is_forecast_like_a_day_off():
    # The next day is Good Friday.
    plain, festive = (kst.forecast(city(drawn(rates(25)), holidays=code)) for code in (None, "DE"))
    assert festive["forecast"].sum() < 0.8 * plain["forecast"].sum()


def test_neither_the_regions_order_nor_the_horizon_changes_a_forecast(monkeypatch):
    rng, counts = np.random.default_rng(0), drawn(rates(9))
    lat, lon, order = 50 + rng.random(12) / 10, rng.random(12) / 10, rng.permutation(12)
    whole = maps(kst.forecast(city(counts, positions={"lat": lat, "lon": lon}), 48))
    monkeypatch.setattr(direct, "MAX_TARGETS", 7 * 12)
    shuffled = city(counts[:, order], positions={"lat": lat[order], "lon": lon[order]})
    np.testing.assert_allclose(maps(kst.forecast(shuffled, 30)), whole[:30, order], rtol=1e-4)


def test_a_large_city_is_forecast_by_district_much_as_it_is_whole(monkeypatch):
    rng, counts = np.random.default_rng(0), drawn(rates(9, regions=90))
    demand = city(counts, positions={"lat": 50 + rng.random(90) / 10, "lon": rng.random(90) / 10})
    whole = maps(kst.forecast(demand))
    for name, value in {"MAX_COUNTS": 1, "DISTRICT_COUNTS": 20 * 9 * 24}.items():
        monkeypatch.setattr(direct, name, value)
    assert 0 < np.abs(maps(kst.forecast(demand)) - whole).sum() / whole.sum() < 0.01


@pytest.mark.parametrize(
    ("known", "horizon", "message"),
    [
        (23, 1, "needs a day of known history.*only 23 hours"),
        (48, "8D", "past the limit.*7 days"),
        (48, 169, "168 of these steps"),
        (48, "90min", "whole number of steps of 60 min"),
    ],
)
def test_too_little_history_and_too_long_a_horizon_are_refused(known, horizon, message):
    with pytest.raises(kst.InputError, match=message):
        kst.forecast(city(drawn(rates(2)), observed=np.arange(48) < known), horizon)


def test_damaged_weights_are_named(tmp_path):
    whole, model = weights.SHIPPED.read_bytes(), kst.pretrained().model
    assert len(whole) < 600_000
    for content in (b"", whole[:-100], whole[:5000] + bytes(50) + whole[5050:]):
        (path := tmp_path / "weights.npz").write_bytes(content)
        with pytest.raises(kst.InputError, match=r"weights\.npz are damaged"):
            weights.load_weights(model, path)


def test_a_saved_predictor_has_its_own_weights_and_takes_new_regions(tmp_path, monkeypatch):
    counts = drawn(rates(9))
    kst.fit("anycity", city(counts[:, :8]), epochs=0).save(tmp_path / "city.kst")
    expected = kst.forecast(city(counts), 3, level=90)
    monkeypatch.setattr(weights, "SHIPPED", tmp_path / "none.npz")
    loaded = kst.load(tmp_path / "city.kst")
    loaded.estimator.eager = True
    pd.testing.assert_frame_equal(loaded.predict(city(counts), 3, level=90), expected, rtol=1e-4)


def test_tuning_that_does_harm_leaves_the_shipped_weights():
    options = {"epochs": 1, "epoch_targets": 1_500, "learning_rate": 0.3, "verbose": 0}
    tuned = kst.fit("anycity", city(drawn(rates(60, regions=5))), regions_per_example=3, **options)
    assert len(tuned.history) == 1
    for found, shipped in zip(tuned.model.get_weights(), _shared().model.get_weights(), strict=True):
        np.testing.assert_array_equal(found, shipped)


def test_the_best_candidate_is_worse_by_no_error():
    assert best_of(np.array([[2, 2], [1.9, 1.9], [1, 2.1], [1.5, 2]])) == 3
    assert best_of(np.array([[2, 2], [1, 3], [np.nan, 1]])) == 0


@pytest.fixture(scope="module")
def ask():
    import tensorflow as tf

    signatures = endpoints(_shared())

    def ask(name, **row):
        specs = signatures[name].inputs
        request = {key: tf.constant(np.array([value]), specs[key].dtype) for key, value in row.items()}
        return {key: value.numpy()[0] for key, value in signatures[name].function(request).items()}

    return ask


def assert_replies(reply, frame):
    np.testing.assert_allclose(reply["forecast"].ravel(), frame["forecast"], rtol=1e-4)
    # Rounding may fall either way.
    assert (
        np.abs(reply["quantiles"].reshape(len(frame), -1) - frame.filter(regex=r"q\d").to_numpy()).mean()
        < 0.01
    )


@pytest.mark.parametrize("steps", [48, 50 * 48 + 5])
def test_the_plain_signature_equals_forecast(ask, steps):
    demand = city(drawn(rates(51, 48).reshape(-1, 6, 2))[:steps], 48)
    reply = ask("serving_default", counts=demand.counts, step_minutes=30, minute=to_minutes(demand.end))
    assert_replies(reply, kst.forecast(demand, quantiles=np.arange(1, 10) / 10))


def test_the_full_signature_equals_forecast_on_a_grid_with_gaps_and_a_holiday(ask):
    counts = drawn(rates(25, regions=20))
    counts[-5:, 3] = counts[100:130] = np.nan
    demand = kst.Demand.from_array(
        counts.reshape(-1, 4, 5), START, "1h", bounds=(8, 50, 8.1, 50.1), holidays="DE"
    )
    regions = demand.regions.assign(lat=demand.regions["lat"].mask(demand.regions["id"] == 7))
    demand = replace(demand, layout=replace(demand.layout, regions=regions))
    row = {
        "counts": demand.counts,
        "step_minutes": 60,
        "minute": to_minutes(demand.end),
        "known": demand.known,
        "positions": regions[["lat", "lon"]].fillna(999),
        "holidays": np.array(["2024-03-29", "2024-04-01"], "M8[D]").astype(int),
        "chances": [0.001, 0.3, 0.999],
    }
    assert_replies(ask("forecast", horizon=100, **row), kst.forecast(demand, 100, quantiles=row["chances"]))


@pytest.mark.parametrize(
    ("shape", "step", "message"),
    [
        ((23, 2, 1), 60, "23 known steps"),
        ((48, 2, 1), 7, "divide a day"),
        ((48, 2, 1), 0, "divide a day"),
        ((48, 0, 1), 60, "counts is empty"),
    ],
)
def test_bad_requests_are_refused(ask, shape, step, message):
    with pytest.raises(Exception, match=message):
        ask("serving_default", counts=np.ones(shape), step_minutes=step, minute=0)
