from dataclasses import replace
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import keras_st as kst
from keras_st.tasks.formats import FORMAT_VERSION, format_2_defaults
from keras_st.tasks.task import TASKS, find_task
from keras_st.zoo import ZOO
from tests.tasks.stored.cases import CASES, answer, data_of

HERE = Path(__file__).parent
STORED = sorted(HERE.glob("format-*/*.kst"))
NAIVE = ("ha", "last", "yesterday")


def error(predictor, data):
    """On the last tenth of the data that it was fitted on."""
    start, end = data.period
    task, card = (
        find_task(predictor.card.task),
        replace(predictor.card, period=(start, end - (end - start) / 10)),
    )
    score = replace(predictor, card=card).evaluate(data).metrics[task.primary_metric]
    return 1 - score if task.higher_is_better else score


def shapes(predictor):
    return sorted(tuple(weight.shape) for weight in predictor.model.weights)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_predictor_answers_as_it_did_and_an_update_keeps_it_as_accurate(path):
    predictor, data = kst.load(path), data_of(path.stem)
    found = pd.read_csv(StringIO(answer(predictor, data).to_csv(index=False)))
    stored = pd.read_csv(path.with_suffix(".csv"))
    if "forecast" in stored and path.parent.name == "format-2" and predictor.card.name not in NAIVE:
        # Format 2 fed its forecasts back unchecked. Its first step stays, and the later ones are steadied.
        pd.testing.assert_frame_equal(found.iloc[:, :3], stored.iloc[:, :3])
        assert (found["lower"] <= found["upper"]).all()
        found, stored = (frame[frame["time"] == frame["time"].min()] for frame in (found, stored))
    pd.testing.assert_frame_equal(found, stored, rtol=1e-3, atol=1e-4)
    if path.parent.name == f"format-{FORMAT_VERSION}":
        return
    # Under a week of demand leaves the intervals as they are, which spares each network a second fit.
    news = data.since("2024-03-10") if isinstance(data, kst.Demand) else data
    updated = predictor.update(news, epochs=1, verbose=0)
    assert error(updated, data) <= 1.15 * error(predictor, data) + 0.01
    if hasattr(predictor.estimator, "model"):
        assert shapes(updated) == shapes(predictor)


def test_the_current_format_is_stored():
    assert {path.stem for path in HERE.glob(f"format-{FORMAT_VERSION}/*.kst")} == set(CASES)


@pytest.mark.parametrize("task", TASKS)
def test_format_2_has_a_value_for_every_option_of_its_models(task):
    for name, presets in format_2_defaults(task).items():
        for preset, options in presets.items():
            assert ZOO[name].resolve(preset).options.keys() == options.keys(), (name, preset)
