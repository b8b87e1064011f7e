"""An operator fits once, then every night updates with the newest file and forecasts tomorrow."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.inputs.demand import record
from tests.tasks.demand.zones import MEANS, START, counts, rates, tomorrow, zones
from tests.tasks.stored import cases, test_stored

pytestmark = pytest.mark.filterwarnings("ignore::keras_st.DataWarning")

IDS = np.array([*MEANS, "quiet", "new"])


def night(truth, first, stop, outage=None):
    """The file of those days. As a trip file does, it names only the zones that had a trip."""
    values = truth[first * 24 : stop * 24].copy()
    if outage is not None:
        values[outage] = np.nan
    named = np.nansum(values, 0) > 0
    return zones(values[:, named], first, IDS[named])


def by_id(predictor, demand):
    return predictor.predict(demand, 24).set_index(["time", "region"])["forecast"].sort_index()


def statistics(predictor):
    order = np.argsort(predictor.layout.regions["id"].to_numpy())
    return [predictor.memory[name][:, order] for name in ("totals", "steps")]


def simulated_month(seed):
    """The true counts of two weeks and then thirty nights, and those nights' files as they arrive."""
    rng = np.random.default_rng(seed)
    truth = counts(44, seed, MEANS | {"quiet": 0.03, "new": 80})
    opens, shuts, pauses = rng.integers(15 * 24, 38 * 24, 3)
    truth[:opens, 5] = truth[shuts:, 3] = truth[pauses : pauses + 60, 1] = 0
    truth[rng.integers(len(truth), size=9), 2] = np.nan
    arrivals = []
    for day in range(14, 44):
        fate, delay = rng.choice(["on time", "late", "resent", "outage"]), rng.uniform(1, 9)
        outage = slice(hour := rng.integers(20), hour + 4) if fate == "outage" else None
        arrivals.append((day + delay * (fate == "late"), night(truth, day, day + 1, outage)))
        if fate in ("resent", "outage"):
            # Sent again with its neighbours; or whole at first, and then again with the outage.
            again = night(truth, day - 1, min(day + 2, 44))
            arrivals.append((day + delay * rng.choice([-0.1, 1]), again))
    return truth, [file for _, file in sorted(arrivals, key=lambda arrival: arrival[0])]


@pytest.mark.parametrize("seed", range(2))
def test_a_month_of_nights_ends_where_one_fit_on_the_clean_whole_would(seed, tmp_path):
    truth, files = simulated_month(seed)
    predictor = kst.fit("ha", night(truth, 0, 14))
    for index, file in enumerate(files):
        predictor = predictor.update(file)
        if index % 10 == 0:
            predictor.save(tmp_path / "town.kst")
            predictor = kst.load(tmp_path / "town.kst")
    whole = night(truth, 0, 44)
    clean = kst.fit("ha", whole)
    assert predictor.card.period == clean.card.period
    for found, wanted in zip(statistics(predictor), statistics(clean), strict=True):
        np.testing.assert_array_equal(found, wanted)
    pd.testing.assert_series_equal(by_id(predictor, whole), by_id(clean, whole))
    wanted = MEANS | {"D": 0, "new": 80, "quiet": 0}
    assert tomorrow(predictor, files[-1].since(files[-1].end - pd.Timedelta("1D"))) == pytest.approx(
        wanted, rel=0.06, abs=0.2
    )


def test_a_model_that_learns_ends_where_one_fit_would_too():
    truth, _ = simulated_month(0)
    predictor, whole = kst.fit("ridge", night(truth, 14, 30), alpha=0.01), night(truth, 0, 44)
    predictor = predictor.update(night(truth, 28, 44)).update(night(truth, 0, 15))
    found, wanted = (by_id(each, whole) for each in (predictor, kst.fit("ridge", whole, alpha=0.01)))
    np.testing.assert_allclose(found, wanted, rtol=0.03, atol=0.1)


def test_an_earlier_month_adds_to_a_later_one():
    april, may = zones(np.full((28 * 24, 4), 100)), zones(np.full((28 * 24, 4), 300), 28)
    assert tomorrow(kst.fit("ha", may).update(april), may) == dict.fromkeys(MEANS, 200)


def test_a_corrected_file_replaces_counts_and_a_partial_one_takes_none_away():
    def total(*files):
        predictor = kst.fit("ha", zones(np.full((48, 4), 10)))
        for file in files:
            predictor = predictor.update(file)
        return predictor.memory["totals"].sum()

    cut_short, with_gap = np.full((2, 24, 4), 10)
    cut_short[[0, -1]], with_gap[5:9], with_gap[[4, 9]] = 3, 0, 6
    assert total(zones(cut_short), zones(with_gap), zones(np.full((24, 2), 10), ids=["A", "B"])) == 48 * 40
    corrected = np.full((24, 4), 10)
    corrected[12] = 2, 0, 10, 30
    assert total(zones(corrected, 1)) == 48 * 40 + 2


def test_a_zone_that_is_absent_from_a_file_keeps_its_forecast():
    values = counts(30)
    absent = zones(values[28 * 24 : 29 * 24, :3], 28, list("ABC"))
    predictor = kst.fit("ha", zones(values[: 28 * 24])).update(absent)
    for latest in (absent, zones(values[29 * 24 :], 29)):
        assert tomorrow(predictor, latest) == pytest.approx(MEANS, rel=0.03)


def test_steps_out_of_line_with_the_fitted_ones_are_refused():
    demand = zones(counts(2))
    with pytest.raises(kst.InputError, match="between those that were fitted"):
        kst.fit("ha", demand).update(replace(demand, start=START + pd.Timedelta("20min")))


def test_a_record_that_outgrows_its_limit_keeps_its_totals(monkeypatch):
    values = counts(30)
    wanted = statistics(kst.fit("ha", zones(values)))
    monkeypatch.setattr(record, "MAX_COUNTS", 0)
    monkeypatch.setattr(record, "MIN_DAYS", 8)
    predictor = kst.fit("ha", zones(values[5 * 24 : 20 * 24], 5))
    for first, stop in ((18, 26), (0, 9), (24, 30), (3, 28)):
        predictor = predictor.update(zones(values[first * 24 : stop * 24], first))
    assert len(predictor.memory["record/counts"]) == 8 * 24
    for found, right in zip(statistics(predictor), wanted, strict=True):
        np.testing.assert_array_equal(found, right)


def test_a_file_of_format_2_counts_each_step_once():
    predictor, fitted = kst.load(test_stored.HERE / "format-2/ha.kst"), cases.demand()
    earlier, later = (replace(fitted, start=fitted.start + days * pd.Timedelta("9D")) for days in (-1, 1))
    for file in (later, fitted.since("2024-03-08"), earlier, later):
        predictor = predictor.update(file)
    assert predictor.memory["totals"].sum() == 3 * fitted.counts.sum()
    assert predictor.memory["steps"].sum(0).tolist() == [3 * len(fitted)] * 4


def test_a_file_of_format_2_learns_that_a_region_has_shut():
    predictor, fitted = kst.load(test_stored.HERE / "format-2/ha.kst"), cases.demand()
    later = replace(fitted, start=fitted.end, counts=fitted.counts * np.float32([[1], [1], [1], [0]]))
    forecast = tomorrow(predictor.update(later), later)
    assert forecast[3] == 0 < forecast[2]


def test_an_update_recalibrates_the_intervals():
    values = np.random.default_rng(0).poisson(rates(49) * np.repeat([1, 2], [28 * 24, 21 * 24])[:, None])
    predictor = kst.fit("ridge", zones(values[: 28 * 24]), verbose=0)
    updated = predictor.update(zones(values[28 * 24 : 42 * 24], 28), verbose=0)
    before, after = (
        each.evaluate(zones(values), START + pd.Timedelta("42D"), level=90).metrics["coverage"]
        for each in (predictor, updated)
    )
    assert before < 75
    assert 84 < after < 97


def test_intervals_are_not_those_of_a_model_that_missed_the_doubling():
    hours = np.arange(70 * 24)
    rates = (1 + 0.6 * np.sin(hours * np.pi / 12)) * np.where(hours < 56 * 24, 1, 2)
    counts = np.random.default_rng(0).poisson(rates[:, None] * [50, 100, 150, 200])
    demand = kst.Demand.from_array(counts.reshape(-1, 2, 2), "2024-03-04", "1h")
    predictor = kst.fit("lightgbm", demand.until("2024-04-29"), verbose=0)
    updated = predictor.update(demand.since("2024-04-29").until("2024-05-06"), verbose=0)
    assert 84 < updated.evaluate(demand, level=90).metrics["coverage"] < 96


def test_a_table_that_is_read_like_the_predictor_brings_a_new_zone_and_no_false_zeros():
    values = rates(16).round()
    values[: 14 * 24, 3] = 0
    times = pd.date_range(START, periods=len(values), freq="1h", name="time")
    rows = pd.DataFrame(values, times, pd.Index(MEANS, name="station")).stack().rename("count").reset_index()
    rows = rows[(rows["count"] > 0) & ~rows["time"].between("2024-04-15 10:00", "2024-04-15 13:00")]
    rows.loc[(rows["time"] == "2024-04-16 12:00") & (rows["station"] == "A"), "count"] = np.nan
    predictor = kst.fit(
        "ha", kst.read_demand(rows[rows["time"] < "2024-04-15"], step="1h", regions="stations")
    )
    for day in (16, 15):
        predictor = predictor.update(kst.read_demand(rows[rows["time"].dt.day == day], like=predictor))
    forecast = predictor.predict(zones(values), 7 * 24)["forecast"].to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(forecast, rates(7), rtol=0.06)
