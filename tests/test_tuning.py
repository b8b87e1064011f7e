from dataclasses import replace

import pandas as pd
import pytest

import keras_st as kst
from keras_st import tuning, zoo
from keras_st.data.demand.sample import sample_demand

DEMAND = sample_demand(days=16, shape=(2, 2))
START = "2024-03-18"
PERIODS = {"space": {"period": ["day", "week"]}, "validation": START, "verbose": 0}


def test_trials_score_as_a_fit_before_validation_would_and_the_best_is_fitted_on_all(tmp_path):
    best = kst.tune("ha", DEMAND, trials=5, **PERIODS)
    scores = {
        period: kst.fit("ha", DEMAND.until(START), period=period).evaluate(DEMAND).metrics["rmse"]
        for period in ("week", "day")
    }
    assert set(best.trials["period"]) == set(scores)
    assert best.trials["period"][0] == "week"
    assert best.trials["rmse"].tolist() == pytest.approx(best.trials["period"].map(scores).tolist())
    expected = kst.fit("ha", DEMAND, period=min(scores, key=scores.get))
    pd.testing.assert_frame_equal(best.predict(DEMAND), expected.predict(DEMAND))
    best.save(tmp_path / "best.kst")
    pd.testing.assert_frame_equal(kst.load(tmp_path / "best.kst").trials, best.trials)


def test_a_higher_score_wins_where_higher_is_better():
    visits = kst.datasets.sample_visits(users=5, days=10, places=30)
    best = kst.tune("frequent", visits, trials=4, space={"max_history": [1, 2]}, verbose=0)
    assert best.card.options == {}
    assert best.trials["mrr"].idxmax() == 0


def test_a_search_resumes_and_refuses_other_data(tmp_path):
    first = kst.tune("ha", DEMAND, trials=2, checkpoint=tmp_path, **PERIODS).trials
    later = kst.tune("ha", DEMAND, trials=3, checkpoint=tmp_path, **PERIODS).trials
    pd.testing.assert_frame_equal(later[:-1], first)
    with pytest.raises(kst.InputError, match="other data or options"):
        kst.tune("ha", replace(DEMAND, counts=DEMAND.counts + 1), checkpoint=tmp_path, **PERIODS)


def test_a_hopeless_trial_is_pruned_and_a_bad_one_fails_alone(monkeypatch):
    rates = iter([0.02, 0.03, 0.01, 0.0, -1.0])
    monkeypatch.setattr(tuning, "_suggest", lambda *_: next(rates))
    tiny = {"size": 2, "blocks": 1, "history": 2, "epochs": 4, "epoch_targets": 600, "refit": 0, "verbose": 0}
    with pytest.warns(kst.DataWarning, match="learning_rate must be"):
        best = kst.tune("stid", DEMAND, trials=6, space={"learning_rate": (0.001, 0.1)}, **tiny)
    assert best.trials["state"].tolist() == [*["complete"] * 4, "pruned", "fail"]


@pytest.mark.parametrize("name", [name for name, spec in zoo.ZOO.items() if spec.space])
def test_a_models_own_space_names_its_options(name):
    assert tuning._checked(zoo.find(name).space, zoo.find(name).resolve())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give space="),
        ({"space": {"perod": ["day"]}}, "Did you mean 'period'"),
        ({"space": {"period": "day"}}, "a list of values or"),
        ({"space": {"epochs": (3, 1)}}, "a list of values or"),
        ({"space": {"period": ["day"]}, "validation": 0}, "validation cannot be 0"),
    ],
)
def test_mistakes_are_refused_before_any_trial(options, message):
    with pytest.raises(kst.InputError, match=message):
        kst.tune("ha", DEMAND, **options)
