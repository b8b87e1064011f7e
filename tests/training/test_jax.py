import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from tests.serving.papers import PAPERS, case_of
from tests.training.scenarios import command, launch

pytestmark = pytest.mark.xdist_group("jax")


@pytest.fixture(scope="module")
def on_jax(tmp_path_factory):
    launch(
        command("without_tensorflow", folder := tmp_path_factory.mktemp("jax"), *PAPERS),
        KERAS_BACKEND="jax",
        JAX_DISABLE_MOST_OPTIMIZATIONS="1",
    )
    return folder


def test_a_broken_fit_resumes(on_jax):
    found = np.load(on_jax / "found.npz")
    assert found["repeated"] == 3
    np.testing.assert_array_equal(found["resumed"], found["unbroken"])


@pytest.mark.parametrize("name", PAPERS)
def test_a_paper_fitted_on_jax_predicts_the_same_on_tensorflow(on_jax, name):
    prediction = case_of(name).predict(kst.load(on_jax / f"{name}.kst"))
    expected = pd.read_parquet(on_jax / f"{name}.parquet")
    numbers = expected.select_dtypes("float").columns
    np.testing.assert_allclose(prediction[numbers], expected[numbers], rtol=1e-3, atol=1e-5)
