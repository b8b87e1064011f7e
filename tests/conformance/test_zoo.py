"""The rules that every row of the zoo obeys, under each of its presets."""

import inspect
import io
import json
import pickletools
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.tasks.config import imported
from keras_st.tasks.demand.predictor import DemandPredictor
from keras_st.zoo import ZOO
from tests.serving.papers import case_of

MODELS = [
    pytest.param((name, preset), id=f"{name}-{preset}", marks=pytest.mark.xdist_group(f"{name}-{preset}"))
    for name, row in ZOO.items()
    for preset in row.presets
]


@dataclass
class Fitted:
    name: str
    preset: str

    def __post_init__(self):
        self.spec = ZOO[self.name]
        self.case = case_of(self.name)
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            self.predictor = self.fit()
            self.prediction = self.case.predict(self.predictor)
        self.printed = out.getvalue() + err.getvalue()
        self.frame = self.predictor.evaluate(self.case.data, since=self.case.since).frame

    def fit(self):
        options = self.case.options(self.name, self.preset)
        train = self.case.data.until(self.case.since)
        return kst.fit(self.name, train, preset=self.preset, seed=1, verbose=0, **options)


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    return Fitted(*request.param)


def predictions(case, predictor, data):
    return case.made_by_moment(predictor.evaluate(data, since=case.since).frame)[case.numbers].to_numpy(float)


def assert_causal(case, predictor):
    clean, corrupted = (predictions(case, predictor, data) for data in (case.data, case.corrupt_future()))
    assert len(clean) > 1
    np.testing.assert_allclose(corrupted, clean, rtol=1e-5, atol=1e-6)


def test_the_future_changes_no_prediction(fitted):
    assert_causal(fitted.case, fitted.predictor)


def test_the_causality_test_catches_a_leak():
    class Leaky(DemandPredictor):
        def evaluate(self, data, since):
            return super().evaluate(replace(data, counts=np.roll(data.counts, -1, axis=0)), since)

    honest = Fitted("last", "default")
    with pytest.raises(AssertionError, match="Not equal"):
        assert_causal(honest.case, Leaky(**vars(honest.predictor)))


def test_the_last_input_moves_the_prediction(fitted):
    case = fitted.case
    clean, corrupted = (
        predictions(case, fitted.predictor, data) for data in (case.data, case.corrupt_last_input())
    )
    assert (not np.allclose(corrupted, clean, rtol=1e-6, atol=0)) == case.reads_last_input(fitted.name)


def test_evaluate_agrees_with_predict(fitted):
    fitted.case.assert_agree(fitted.frame, fitted.prediction)


def test_batching_changes_no_prediction(fitted):
    part, keys = fitted.case.rebatched(fitted.predictor)
    both = part.merge(fitted.frame, on=keys, validate="one_to_one")
    assert len(both) == len(part) > 0
    column = fitted.case.numbers
    np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-4, atol=1e-4)


def test_predictions_are_finite_and_nothing_is_printed(fitted):
    assert np.isfinite(fitted.prediction.select_dtypes("number").to_numpy(float)).all()
    assert fitted.printed == ""


def test_the_fitted_period_is_not_scored(fitted):
    with pytest.raises(kst.InputError, match="inside the fitted period"):
        fitted.predictor.evaluate(fitted.case.data, since=fitted.case.since - pd.Timedelta("1D"))


def test_a_misspelt_option_is_refused(fitted):
    with pytest.raises(kst.InputError, match="Did you mean 'epochs'"):
        kst.fit(fitted.name, fitted.case.data, preset=fitted.preset, epochz=1)


def test_the_same_seed_gives_the_same_result(fitted):
    if fitted.preset != "default":
        pytest.skip("Presets share their seeding.")
    pd.testing.assert_frame_equal(fitted.case.predict(fitted.fit()), fitted.prediction, check_exact=True)


def test_a_saved_predictor_holds_no_code_and_loads_whole(fitted, tmp_path):
    fitted.predictor.save(path := tmp_path / "model.kst")
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("predictor.json"))["name"] == fitted.name
        assert not [name for name in archive.namelist() if is_pickle(archive.read(name))]
    loaded = kst.load(path)
    assert loaded.describe() == fitted.predictor.describe()
    pd.testing.assert_frame_equal(fitted.case.predict(loaded), fitted.prediction, rtol=1e-5)


def is_pickle(content):
    try:
        return content.startswith(b"\x80") and bool(list(pickletools.genops(content)))
    except ValueError:
        return False


def test_the_export_equals_predict(fitted, tmp_path):
    if not fitted.spec.is_network:
        with pytest.raises(kst.InputError, match="not a single neural network"):
            fitted.predictor.export(tmp_path)
        return
    import tensorflow as tf

    exported = tf.saved_model.load(str(fitted.predictor.export(tmp_path)))

    def server(request, signature):
        reply = exported.signatures[signature](
            **{name: tf.constant(array) for name, array in request.items()}
        )
        return {
            name: value.numpy().astype(str) if value.dtype == tf.string else value.numpy()
            for name, value in reply.items()
        }

    served = replace(fitted.predictor, estimator=None, server=server)
    pd.testing.assert_frame_equal(fitted.case.predict(served), fitted.prediction, rtol=1e-4, atol=1e-5)


def test_build_needs_no_arguments(fitted):
    if not fitted.spec.is_network:
        with pytest.raises(kst.InputError, match="Use fit"):
            kst.build(fitted.name)
        return
    model = kst.build(fitted.name, preset=fitted.preset)
    assert model.compiled
    assert model.inputs
    assert model.trainable_weights
    assert "int32" not in {variable.dtype for variable in model.variables}


def test_a_network_takes_a_step_in_mixed_precision(fitted):
    if not fitted.spec.is_network:
        pytest.skip("Only networks have a precision.")
    from keras_st.backend import keras

    options = fitted.case.options(fitted.name, fitted.preset) | {"preset": fitted.preset}
    if fitted.name != "stdaan":
        options.pop("source", None)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = kst.build(fitted.name, data=fitted.case.data, **options)
    finally:
        keras.config.set_dtype_policy("float32")
    model.run_eagerly = True
    assert np.isfinite(model.train_on_batch(*kst.batches(fitted.name, fitted.case.data, **options)[0])).all()
    assert {layer.compute_dtype for layer in model._flatten_layers() if layer.weights} >= {"float16"}


@pytest.mark.parametrize("name", ZOO)
def test_nonsense_in_any_option_is_refused_by_name(name):
    config, data = zoo.find(name).resolve(), case_of(name).data
    builder = imported(config.spec.builder)
    owner = builder if config.spec.is_network else builder.fit
    _, *options = inspect.signature(owner).parameters
    for option in [*options, *vars(config.task_options)]:
        with pytest.raises(kst.InputError, match=option):
            kst.fit(name, data, verbose=0, **{option: "many"})
