"""Totals, and the backtest of a daily job."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst

SINCE = pd.Timestamp("2024-04-01")
DISTRICTS = {region: "west" if region < 5 else "east" for region in range(12)}


def city(seed=0, days=56):
    """Synthetic: each three hours of the whole city are busier or quieter together, as with weather."""
    rng = np.random.default_rng(seed)
    rhythm = 12 - 9 * np.cos(np.arange(days * 24) * np.pi / 12)
    shared = rng.lognormal(0, 0.2, days * 8).repeat(3)
    counts = rng.poisson((rhythm * shared)[:, None, None, None] * rng.uniform(0.3, 3, (3, 4, 2)))
    return kst.Demand.from_array(counts, "2024-03-04", "1h")


CITY = city()
MEAN = kst.fit("ha", CITY.until(SINCE))


def test_means_add_up_exactly():
    parts = MEAN.predict(CITY, "12h").assign(region=lambda rows: rows["region"].map(DISTRICTS))
    sums = parts.groupby([parts["time"].dt.floor("3h"), "region", "channel"], sort=False)["forecast"].sum()
    totals = MEAN.predict(CITY, "12h", groups=DISTRICTS, window="3h").set_index(["time", "region", "channel"])
    pd.testing.assert_series_equal(totals["forecast"], sums, check_dtype=False)
    net = MEAN.predict(CITY, "12h", groups="city", window="12h", net=True).squeeze()
    by_channel = parts.groupby("channel")["forecast"].sum()
    assert (net["region"], net["channel"]) == ("city", "net")
    assert net["forecast"] == pytest.approx(by_channel["dropoffs"] - by_channel["pickups"], rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "sums",
    [{"groups": "city", "window": "3h"}, {"groups": DISTRICTS, "window": "3h"}, {"net": True}],
    ids=str,
)
def test_intervals_hold_although_errors_move_together(sums, seed):
    demand = city(seed)
    result = kst.fit("ha", demand.until(SINCE)).evaluate(demand, horizon="24h", every="1D", level=90, **sums)
    assert 84 < result.metrics["coverage"] < 97


def test_a_backtest_gives_what_predict_gave_at_the_time():
    options = {"groups": DISTRICTS, "window": "6h", "net": True, "level": 90, "quantiles": [0.2, 0.5]}
    frame = MEAN.evaluate(CITY, horizon="30h", at="18:00", **options).frame
    origin = pd.Timestamp("2024-04-10 18:00")
    then, planned = frame[frame["origin"] == origin], MEAN.predict(CITY.until(origin), "30h", **options)
    columns = ["lower", "upper", "q20", "q50"]
    np.testing.assert_allclose(then[["predicted", *columns]], planned[["forecast", *columns]], rtol=1e-5)
    west = CITY.since(origin).counts[:6, :5].sum((0, 1))
    assert then["actual"].iloc[0] == west[1] - west[0]


def test_an_unknown_count_is_in_neither_side_of_a_total():
    unknown = np.zeros(CITY.counts.shape[:2], bool)
    unknown[-24:, 0] = True
    frames = [
        MEAN.evaluate(demand, "2024-04-28", groups=groups).frame[["actual", "predicted"]]
        for demand, groups in (
            (CITY.with_unknown(unknown), "city"),
            (CITY, dict.fromkeys(range(1, 12), "rest")),
        )
    ]
    pd.testing.assert_frame_equal(*frames)


def test_a_daily_job_with_updates_is_the_loop_that_an_operator_would_write():
    grown = replace(
        CITY, counts=CITY.counts * np.where(CITY.times >= SINCE, 3, 1)[:, None, None].astype("f4")
    )
    first = kst.fit("ha", grown.until(SINCE), period="day")
    result = first.evaluate(grown, horizon="6h", at="18:00", until="2024-04-05", update_every="1D")
    predictor, expected = first, []
    for origin in pd.date_range("2024-04-01 18:00", periods=4):
        predictor = predictor.update(grown.until(origin)) if origin.day > 1 else predictor
        expected.append(predictor.predict(grown.until(origin), "6h")["forecast"])
    np.testing.assert_allclose(result.frame["predicted"], np.concatenate(expected), rtol=1e-5)
    assert first.card.period[1] == SINCE


def test_scores_by_several_keys_and_by_a_column_of_ones_own():
    result = MEAN.evaluate(CITY, until="2024-04-03")
    result.frame["district"] = result.frame["region"].map(DISTRICTS)
    rows = result.frame.query("district == 'west' and time >= '2024-04-02'")
    table = result.by(["date", "district"])
    assert table.shape[0] == 4
    assert table.loc[("2024-04-02", "west"), "mae"] == pytest.approx(
        (rows["actual"] - rows["predicted"]).abs().mean()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {0: "a", 77: "b"}}, "It has 77, which the data lacks"),
        ({"window": "90min", "horizon": 3}, "window='90min' must be a whole number of steps"),
        ({"window": "3h", "horizon": 4}, "multiple of window='3h'"),
        ({"at": "six"}, "must be a time of day"),
        ({"at": "18:30"}, "not when a step of 60 min begins"),
        ({"update_every": "10min"}, "update_every='10min'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(kst.InputError, match=message):
        MEAN.evaluate(CITY, **options)


def test_net_flow_needs_two_channels_and_an_interval_needs_history():
    one = kst.datasets.sample_demand(days=9, shape=(2, 2))
    with pytest.raises(kst.InputError, match="net=True needs two channels"):
        kst.fit("ha", one).predict(one, net=True)
    with pytest.raises(kst.InputError, match="at least 4 known days"):
        MEAN.predict(CITY.since("2024-04-26"), groups="city", level=90)
