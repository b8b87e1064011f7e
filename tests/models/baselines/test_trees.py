import numpy as np
import pytest

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from keras_st.models.baselines.demand.trees import Sample, _thinned


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_trees_learn_what_the_regression_cannot(name):
    # Each region is busy exactly when its last count was middling, so no slope helps.
    rng = np.random.default_rng(0)
    values = rng.integers(0, 60, (48 * 8, 4, 4, 2)).astype(float)
    values[1:, ..., 1] = np.where(abs(values[:-1, ..., 0] - 30) < 15, 50, 5)
    demand = kst.Demand.from_array(values, "2024-03-04")

    def error(model, **options):
        frame = kst.fit(model, demand.until("2024-03-11"), verbose=0, **options).evaluate(demand).frame
        return (frame["actual"] - frame["predicted"])[frame["channel"] == "dropoffs"].std()

    assert error(name, epochs=60, learning_rate=0.2) < 0.6 * error("ridge")


def test_nightly_updates_keep_the_first_trees_and_do_not_add_up():
    demand = sample_demand(days=10, shape=(3, 3))
    first = kst.fit("lightgbm", demand.until("2024-03-12"), epochs=10, verbose=0)
    later = first.update(demand.until("2024-03-13"), verbose=0).update(demand.since("2024-03-12"), verbose=0)
    before, after = first.estimator.files, later.estimator.files
    assert after.keys() == before.keys() == {"fit/0", "update/0"}
    assert after["fit/0"] == before["fit/0"]
    assert after["update/0"] != before["update/0"]


def test_thinning_keeps_the_weighted_loss():
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=50_000) ** 2 / 2
    whole = Sample(weights[:, None], 1 / (1 + weights), weights)
    part = _thinned(whole, rng)
    assert len(part.labels) < 25_000
    assert part.weights @ part.labels**2 == pytest.approx(weights @ whole.labels**2, rel=0.02)


def test_huge_counts_are_forecast_as_well_as_ordinary_ones():
    def wape(factor):
        demand = kst.Demand.from_array(factor * (100 + sample_demand(10, (2, 2)).values), "2024-03-04")
        return (
            kst.fit("lightgbm", demand.until("2024-03-13"), epochs=20, validation=0, verbose=0)
            .evaluate(demand)
            .metrics["wape"]
        )

    assert wape(1e6) == pytest.approx(wape(1), rel=0.2)
