"""Quick forms of `tools/planted_next_place.py`, well above the chance level at which the ablations stay."""

from tools.planted_next_place import HAUNTS, MODELS, accuracy, two_purposes, weekly_habits


def test_deepmove_finds_habits_that_the_session_does_not_reveal():
    assert accuracy(weekly_habits(0), 0, **MODELS["deepmove"]["DeepMove"]) > 5 / HAUNTS


def test_ctle_tells_a_places_two_purposes_apart():
    assert accuracy(two_purposes(0), 0, **MODELS["ctle"]["ctle"]) > 0.75
