from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.tasks.formats import FORMAT_VERSION, format_2_defaults
from keras_st.tasks.task import TASKS
from keras_st.zoo import ZOO
from tests.tasks.stored.cases import CASES, answer, data_of

HERE = Path(__file__).parent
STORED = sorted(HERE.glob("format-*/*.kst"))
NUMBERS = ("forecast", "probability", "seconds")
NAIVE = ("ha", "last", "yesterday")


def numbers(frame):
    return frame[next(name for name in NUMBERS if name in frame)].to_numpy(float)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_predictor_answers_as_it_did_and_trains_on(path):
    predictor, data = kst.load(path), data_of(path.stem)
    found = pd.read_csv(StringIO(answer(predictor, data).to_csv(index=False)))
    stored = pd.read_csv(path.with_suffix(".csv"))
    if "forecast" in stored and path.parent.name == "format-2" and predictor.card.name not in NAIVE:
        # Format 2 fed its forecasts back unchecked. Its first step stays, and the later ones are steadied.
        pd.testing.assert_frame_equal(found.iloc[:, :3], stored.iloc[:, :3])
        assert (found["lower"] <= found["upper"]).all()
        found, stored = (frame[frame["time"] == frame["time"].min()] for frame in (found, stored))
    pd.testing.assert_frame_equal(found, stored, rtol=1e-3, atol=1e-4)
    # Under a week of demand leaves the intervals as they are, which spares each network a second fit.
    news = data.since("2024-03-10") if isinstance(data, kst.Demand) else data
    updated = predictor.update(news, epochs=1, verbose=0)
    assert np.isfinite(numbers(answer(updated, data))).all()


def test_the_current_format_is_stored():
    assert {path.stem for path in HERE.glob(f"format-{FORMAT_VERSION}/*.kst")} <= set(CASES)


@pytest.mark.parametrize("task", TASKS)
def test_format_2_has_a_value_for_every_option_of_its_models(task):
    for name, presets in format_2_defaults(task).items():
        for preset, options in presets.items():
            assert ZOO[name].resolve(preset).options.keys() == options.keys(), (name, preset)
