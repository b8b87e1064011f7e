from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import keras_st as kst
from keras_st.tasks.predictor import FORMAT_VERSION
from tests.tasks.stored.cases import DATA, OPTIONS, answer

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.kst")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_stored_predictor_answers_as_it_did_and_trains_on(path):
    predictor = kst.load(path)
    found = pd.read_csv(StringIO(answer(predictor).to_csv(index=False)))
    pd.testing.assert_frame_equal(found, pd.read_csv(path.with_suffix(".csv")), rtol=1e-3, atol=1e-4)
    updated = predictor.update(DATA[predictor.card.task](), verbose=0)
    assert answer(updated).shape == found.shape


def test_the_current_format_is_stored():
    assert {path.stem for path in HERE.glob(f"format-{FORMAT_VERSION}/*.kst")} == set(OPTIONS)
