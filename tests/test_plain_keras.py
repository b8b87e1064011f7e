"""What a researcher does with `kst.build`, as with any Keras model."""

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.backend import keras
from keras_st.data.demand.sample import sample_demand
from tests.conformance.cases.demand import SOURCE
from tests.serving.papers import case_of
from tests.test_api import run_python

DEMAND = sample_demand(days=10, shape=(2, 2))
TRAIN = DEMAND.until("2024-03-12")
TINY = {"filters": 2, "lstm_units": 2, "head_units": [4], "epoch_targets": 400}
QUICK = {"epochs": 2, "verbose": 0, **TINY}


def split(name):
    case = case_of(name)
    train = case.data.until(case.since)
    return (
        case.data,
        train.of("user-001", "user-002") if name == "deepmove" else train,
        {"epoch_targets": 200},
    )


def test_a_saved_model_loads_compiled_in_a_fresh_process(tmp_path):
    model, batches = kst.build("dmvst", data=TRAIN, **TINY), kst.batches("dmvst", DEMAND, like=TRAIN, **TINY)
    model.fit(kst.batches("dmvst", TRAIN, **TINY), verbose=0)
    model.save(tmp_path / "mine.keras")
    done = run_python(f"""
import keras_st as kst
model = kst.load_model({str(tmp_path / "mine.keras")!r})
demand = kst.datasets.sample_demand(days=10, shape=(2, 2))
print(model.evaluate(kst.batches("dmvst", demand, like=demand.until("2024-03-12")), verbose=0))

from importlib import import_module
import keras, pkgutil
known = set(keras.saving.get_custom_objects())
for module in pkgutil.walk_packages(kst.__path__, "keras_st."):
    if module.name != "keras_st.__main__":
        import_module(module.name)
assert known == set(keras.saving.get_custom_objects())
""")
    assert float(done.stdout) == pytest.approx(model.evaluate(batches, verbose=0), rel=1e-5)


def test_a_file_that_is_no_model_is_named(tmp_path):
    with pytest.raises(kst.InputError, match=r"Cannot open .*none\.keras"):
        kst.load_model(tmp_path / "none.keras")
    (tmp_path / "text.keras").write_text("hello")
    with pytest.raises(kst.InputError, match="not a Keras model"):
        kst.load_model(tmp_path / "text.keras")


@pytest.mark.parametrize("name", ["dmvst", "deepmove", "dueta"])
def test_later_batches_validate_a_model_and_foreign_ones_are_refused(name):
    data, train, options = split(name)
    model = kst.build(name, data=train, **options)
    later = kst.batches(name, data, like=train, **options)
    logs = model.fit(kst.batches(name, train, **options), validation_data=later, verbose=0).history
    assert 0 < logs["val_loss"][0] < np.inf
    with pytest.raises(kst.InputError, match="like=train"):
        model.evaluate(kst.batches(name, data, **options), verbose=0)


def test_later_batches_hold_each_later_step_once():
    later = kst.batches("dmvst", DEMAND, like=TRAIN)
    counted = [later[index][1][later[index][2] > 0].sum() for index in range(len(later))]
    assert sum(counted) == DEMAND.since("2024-03-12").counts.sum()


@pytest.mark.parametrize("name", ["dmvst", "dueta"])
def test_a_model_predicts_without_its_training_inputs(name):
    data, train, options = split(name)
    model, inputs = kst.build(name, data=train, **options), kst.batches(name, data, like=train)[0][0]
    needed = {key: value for key, value in inputs.items() if key not in ("held_out", "own")}
    assert len(needed) < len(inputs)
    np.testing.assert_allclose(model.predict_on_batch(needed), model.predict_on_batch(inputs), rtol=1e-5)


def test_stdaan_with_a_source_trains_with_mmd_among_its_losses():
    options = {"source": SOURCE, "history": 2, "lstm_filters": [2], "conv_layers": 1, "epoch_targets": 4_000}

    def first_loss(gamma):
        keras.utils.set_random_seed(0)
        model = kst.build("stdaan", data=TRAIN, gamma=gamma, **options)
        batches = kst.batches("stdaan", TRAIN, **options)
        return model.fit(batches, steps_per_epoch=1, shuffle=False, verbose=0).history["loss"][0]

    none, some, more = map(first_loss, (0, 100, 200))
    assert some != pytest.approx(none, rel=1e-3)
    assert more - some == pytest.approx(some - none, rel=1e-2)


def test_summaries_name_the_papers_parts():
    def parts(name, **options):
        return {layer.name for layer in kst.build(name, **options).layers}

    assert {"shared_convlstm", "domain_conv_1", "global_attention", "mmd"} <= parts("stdaan", source=SOURCE)
    assert {"temporal", "semantic", "views"} <= parts("dmvst")
    assert "transformer" in parts("ctle")


def test_an_edited_model_is_scored_saved_exported_and_updated(tmp_path):
    built = kst.build("dmvst", data=TRAIN, **TINY)
    hidden = keras.layers.Dense(3, "tanh", name="mine")(built.get_layer("views").output)
    shares = keras.layers.Dense(1, "softplus")(hidden)
    model = keras.Model(built.input, built.get_layer("forecast")(shares))
    before = model.get_layer("mine").get_weights()[0]
    predictor = kst.fit(model, TRAIN, like="dmvst", **QUICK)
    np.testing.assert_array_equal(model.get_layer("mine").get_weights()[0], before)
    assert not np.allclose(predictor.model.get_layer("mine").get_weights()[0], before)
    assert predictor.evaluate(DEMAND, level=90).metrics["coverage"] > 0.5
    assert (predictor.export(tmp_path / "export") / "saved_model.pb").is_file()
    predictor.save(tmp_path / "mine.kst")
    loaded = kst.load(tmp_path / "mine.kst")
    pd.testing.assert_frame_equal(loaded.predict(DEMAND), predictor.predict(DEMAND))
    assert loaded.update(DEMAND, verbose=0).model.get_layer("mine").units == 3
    with pytest.raises(kst.InputError, match="not like 'dmvst' on this data"):
        kst.fit(model, sample_demand(days=10, shape=(3, 3)), like="dmvst", **QUICK)
    with pytest.raises(kst.InputError, match="like='dmvst'"):
        kst.fit(model, TRAIN)


def test_stock_callbacks_work(tmp_path):
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path / "board", histogram_freq=1),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.EarlyStopping(patience=5),
        keras.callbacks.TerminateOnNaN(),
    ]
    predictor = kst.fit("dmvst", TRAIN, callbacks=callbacks, refit=0, **QUICK)
    assert list((tmp_path / "board").glob("validation/events.*"))
    assert kst.load_model(tmp_path / "best.keras").get_layer("temporal").cell.units == 2
    np.testing.assert_allclose(pd.read_csv(tmp_path / "log.csv")["loss"], predictor.history["loss"])


def test_a_callback_sets_the_rate_only_without_annealing():
    plateau = keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=0, min_delta=1e9)
    with pytest.raises(kst.InputError, match=r"ReduceLROnPlateau .* anneal=False"):
        kst.fit("dmvst", TRAIN, callbacks=[plateau], **QUICK)
    options = QUICK | {"epochs": 3, "refit": 0, "learning_rate": 0.01}
    rates = []
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: rates.append(logs["learning_rate"]))
    kst.fit("dmvst", TRAIN, callbacks=[plateau, note], anneal=False, **options)
    assert rates == pytest.approx([0.01, 0.01, 0.005])
