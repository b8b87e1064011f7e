from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, recall_score

import keras_st as kst
from keras_st.data.visits.sample import sample_visits
from keras_st.tasks.next_place import ranking
from tests.tasks.stored import cases

START = pd.Timestamp("2024-03-04")


def hourly(**users):
    """Each user's places, one letter an hour."""
    rows = [
        (user, START + pd.Timedelta(hours=i), place)
        for user, places in users.items()
        for i, place in enumerate(places)
    ]
    return kst.read_visits(pd.DataFrame(rows, columns=["user", "time", "place"]))


def order(predictor, visits):
    return "".join(predictor.predict(visits)["place"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("frequent", "abcde"), ("repeat_last", "bacde"), ("markov", "dcabe"), ("user_markov", "cabde")],
)
def test_hand_worked_rankings(name, expected):
    visits = hourly(ann="aaaabcb", bob="bdbde")
    assert order(kst.fit(name, visits), visits.of("ann")) == expected


def test_an_unseen_target_is_a_miss_and_an_unseen_place_still_has_transitions():
    visits = hourly(ann="aaabXbXb")
    result = kst.fit("user_markov", visits.until("2024-03-04 04:00")).evaluate(visits)
    assert result.frame["actual"].tolist() == list("XbXb")
    assert result.frame["rank"].tolist() == [np.inf, 2, np.inf, 1]
    assert (result.metrics["mrr"], result.metrics["acc@1"]) == (1.5 / 4, 1 / 4)


def test_a_marked_first_visit_is_a_miss_with_a_warning():
    predictor = kst.fit("frequent", hourly(ann="aab"))
    late = pd.DataFrame({"user": "bob", "time": ["2024-04-01", "2024-04-02"], "place": "a", "wanted": [1, 1]})
    with pytest.warns(kst.DataWarning, match="1 targets are their user's first"):
        result = predictor.evaluate(kst.read_visits(late), targets="wanted")
    assert result.frame["rank"].tolist() == [np.inf, 1]
    assert result.metrics["macro_recall"] == 0.5


def test_an_update_equals_a_fit_on_everything_whether_or_not_it_overlaps():
    visits = sample_visits(users=8, days=8)
    whole, old = kst.fit("markov", visits), kst.fit("markov", visits.until("2024-03-08"))
    for new in (visits, visits.since("2024-03-08")):
        found, expected = (
            each.predict(visits, 500).set_index(["user", "place"]) for each in (old.update(new), whole)
        )
        pd.testing.assert_series_equal(
            found["probability"].sort_index(), expected["probability"].sort_index()
        )


@pytest.mark.parametrize("name", ["frequent", "markov"])
@pytest.mark.parametrize("seed", range(3))
def test_late_resent_and_overlapping_files_end_where_one_fit_does(name, seed, tmp_path):
    visits, rng = sample_visits(users=4, days=6), np.random.default_rng(seed)
    days = pd.date_range(START, periods=8)
    files = [visits.since(days[day]).until(days[day + rng.integers(1, 3)]) for day in range(6)]
    files = [file.of(*users) for file in files for users in np.split(rng.permutation(visits.users), 2)]
    first, *rest = (files[index % len(files)] for index in rng.permutation(len(files) + 3))
    kst.fit(name, first, validation=0).save(path := tmp_path / "model.kst")
    updated = reduce(lambda predictor, file: predictor.update(file), rest, kst.load(path))
    found, expected = (
        each.predict(visits, 500).set_index(["user", "place"]).drop(columns="rank").sort_index()
        for each in (updated, kst.fit(name, visits))
    )
    pd.testing.assert_frame_equal(found, expected)


def test_a_released_file_counts_its_own_period_once_and_later_files_in_any_order():
    predictor, fitted = kst.load(Path(cases.__file__).parent / "format-2/frequent.kst"), cases.visits()
    for weeks in (4, 0, 2, 2, 0):
        frame = fitted.frame.assign(time=fitted.frame["time"] + pd.Timedelta(weeks=weeks))
        predictor = predictor.update(kst.Visits(frame))
    assert predictor.estimator.popularity.sum() == 3 * len(fitted)


def test_an_update_takes_a_file_of_one_visit():
    updated = kst.fit("frequent", hourly(ann="aab")).update(hourly(bob="c"))
    assert updated.estimator.popularity.tolist() == [2, 1, 1]


def test_ids_match_by_their_text_and_come_back_as_fitted():
    frame = pd.DataFrame(
        {"user": 1, "time": pd.date_range(START, periods=4, freq="h"), "place": [10, 9, 9, 10]}
    )
    predictor = kst.fit("repeat_last", kst.read_visits(frame))
    assert predictor.predict(kst.read_visits(frame.astype({"place": str})))["place"].tolist() == [10, 9]


def test_pmm_expects_work_after_the_morning_and_home_after_the_afternoon():
    times = [START + pd.Timedelta(days=day, hours=hour) for day in range(6) for hour in (7, 13)]
    frame = pd.DataFrame(
        {"user": 1, "time": times, "place": ["home", "work"] * 6, "lat": [40.0, 40.1] * 6, "lon": 5}
    )
    visits = kst.read_visits(frame)
    predictor = kst.fit("pmm", visits)
    assert [predictor.predict(each)["place"][0] for each in (visits.until(times[-1]), visits)] == [
        "work",
        "home",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kst.fit("pmm", hourly(ann="abab")), "coordinates"),
        (lambda: kst.fit("frequent", hourly(ann="a", bob="b"), validation=0), "no sequence"),
        (lambda: kst.fit("frequent", hourly(ann="abab"), max_history=10_001), "from 1 to 10,000"),
        (
            lambda: kst.fit("frequent", hourly(ann="abab")).evaluate(hourly(ann="ababa"), targets="place"),
            "True and False",
        ),
        (lambda: kst.fit("frequent", hourly(ann="abab")).predict(hourly(ann="a"), top_k=0), "top_k"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(kst.InputError, match=message):
        call()


@pytest.mark.parametrize("seed", range(3))
def test_ranks_and_the_best_agree_with_a_stable_sort(seed):
    scores = np.random.default_rng(seed).integers(0, 4, (20, 12)).astype(float)
    expected = np.argsort(-scores, kind="stable")
    np.testing.assert_array_equal(ranking.best(scores, 5), expected[:, :5])
    np.testing.assert_array_equal(ranking.ranks(scores, expected[:, 7]), 8)


def test_metrics_agree_with_scikit_learn_and_pandas():
    visits = sample_visits(users=8, days=8)
    result = kst.fit("user_markov", visits.until("2024-03-08")).evaluate(visits)
    actual, predicted = result.frame["actual"], result.frame["predicted"]
    assert result.metrics["macro_f1"] == pytest.approx(f1_score(actual, predicted, average="macro"))
    recall = recall_score(actual, predicted, labels=actual.unique(), average="macro")
    assert result.metrics["macro_recall"] == pytest.approx(recall)
    assert result.metrics["user_mrr"] == pytest.approx(result.by("user")["mrr"].mean())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("markov", (0.147, 0.360, 0.220)),
        ("frequent", (0.249, 0.697, 0.395)),
        ("user_markov", (0.289, 0.717, 0.428)),
    ],
)
def test_the_reference_figures_on_new_york(real_data, name, expected):
    visits = kst.read_visits(real_data / "visits/foursquare_nyc_getnext.parquet")
    starts = visits.frame.groupby("split")["time"].min()
    result = kst.fit(name, visits.until(starts["val"])).evaluate(visits, starts["test"], targets="is_target")
    assert len(result.frame) == 1_348
    assert [result.metrics[key] for key in ("acc@1", "acc@10", "mrr")] == pytest.approx(expected, abs=6e-4)
