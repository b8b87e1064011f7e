import pandas as pd
import pytest

import keras_st as kst

# Each place is 111 m north of the one before; "e" has no position and no category.
PLACES = pd.DataFrame(
    {
        "lat": [50.0, 50.001, 50.002, 50.003, None],
        "lon": 10.0,
        "category": ["bar", "gym", "bar", "gym", None],
    },
    list("abcde"),
)


def read(timezone="Europe/Berlin", **users):
    """Each user's places, a letter every six hours from 4 March."""
    rows = [
        (user, pd.Timestamp("2024-03-04") + pd.Timedelta(hours=6 * i), place)
        for user, places in users.items()
        for i, place in enumerate(places)
    ]
    frame = pd.DataFrame(rows, columns=["user", "time", "place"]).join(PLACES, on="place")
    return kst.read_visits(frame, timezone=timezone)


VISITS = read(ann="aaabaaab", bob="ccdcde")


@pytest.fixture(scope="module")
def predictor():
    return kst.fit("frequent", VISITS)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "abcde"),
        ({"new_only": True}, "cde"),
        ({"near": (50.003, 10), "within": 112}, "cd"),
        ({"near": "50.003, 10", "within": 111}, "d"),
        ({"near": [50, 10]}, "abcd"),
        ({"candidates": ["e", "b"]}, "be"),
        ({"candidates": "d"}, "d"),
        ({"candidates": list("abce"), "near": (50, 10), "new_only": True}, "c"),
        ({"at": "2024-03-06 18:00"}, "bacde"),
        ({"at": "18:00"}, "bacde"),
        ({"at": "6pm"}, "bacde"),
        ({"at": "2024-03-06T16:00Z"}, "bacde"),
        ({"at": "2024-03-06T16:00"}, "abcde"),
    ],
)
def test_hand_worked_answers(predictor, options, expected):
    found = predictor.predict(VISITS, users=["ann"], **options)
    assert "".join(found["place"]) == expected
    assert found["rank"].tolist() == list(range(1, len(expected) + 1))
    assert found["probability"].sum() == pytest.approx(1)
    pd.testing.assert_frame_equal(
        found.set_index("place")[list(PLACES)].dropna(),
        PLACES.loc[list(expected)].dropna(),
        check_names=False,
    )


def test_an_unknown_fact_is_missing_and_users_may_have_unequal_rows(predictor):
    found = predictor.predict(VISITS, new_only=True)
    assert list(found["user"] + found["place"]) == ["annc", "annd", "anne", "boba", "bobb"]
    assert found.loc[2, list(PLACES)].isna().all()


def test_a_place_is_not_new_for_being_older_than_the_history_that_is_read():
    predictor = kst.fit("frequent", VISITS, max_history=1)
    assert "".join(predictor.predict(VISITS.of("bob"), new_only=True)["place"]) == "ab"


def test_discoveries_are_ranked_among_the_places_not_yet_visited(predictor):
    later = read(ann="aaabaaab" + "dadc", bob="ccdcde")
    frame = predictor.evaluate(later, new_only=True).frame
    assert frame[["actual", "predicted", "rank"]].to_numpy().tolist() == [["d", "c", 2], ["c", "c", 1]]
    assert frame["probability"].iloc[-1] == pytest.approx(3.2 / 4.4)


def test_visits_on_another_clock_are_moved_to_the_fitted_one(predictor):
    times = predictor.evaluate(read("UTC", ann="aaabaaab" + "a"), "2024-03-05T23:30Z").frame["time"]
    assert times.tolist() == [pd.Timestamp("2024-03-06 01:00")]


def test_unknown_candidates_are_named(predictor):
    with pytest.warns(kst.DataWarning, match="does not know the candidates z"):
        assert set(predictor.predict(VISITS, candidates=["z", "a"])["place"]) == {"a"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "2024-03-05 12:00"}, "before the last visit of user ann,"),
        ({"at": "teatime"}, "at='teatime' is not a time"),
        ({"at": "March 6 18:00"}, "has no year"),
        ({"at": 18}, "not a time"),
        ({"near": (0, 0)}, "No candidate is left for user"),
        ({"candidates": ["a"], "new_only": True}, "No candidate is left for user ann"),
        ({"candidates": ["z"]}, "knows none of z"),
        ({"candidates": []}, "at least one id"),
        ({"near": (100, 10)}, "latitude and a longitude"),
        ({"near": 50}, "latitude and a longitude"),
        ({"near": (50, 10), "within": "far"}, "within must be a number"),
        ({"near": (50, 10), "within": 0}, "above 0"),
        ({"within": 5}, "Give near= too"),
        ({"new_only": "no"}, "new_only"),
        ({"users": ["ann", "eve"]}, "no user eve"),
        ({"users": "eve"}, "no user eve. Their users are ann, bob"),
    ],
)
def test_refusals(predictor, options, message):
    with pytest.raises(kst.InputError, match=message):
        predictor.predict(VISITS, **options)


def test_a_model_says_what_it_cannot_answer():
    bare = kst.fit("markov", kst.read_visits(VISITS.frame[["user", "time", "place"]]))
    assert list(bare.predict(VISITS)) == ["user", "rank", "place", "probability"]
    for options, message in [
        ({"at": "18:00"}, "never told a target's time"),
        ({"near": (50, 10)}, "needs coordinates"),
    ]:
        with pytest.raises(kst.InputError, match=message):
            bare.predict(VISITS, **options)
