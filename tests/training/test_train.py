import signal
from functools import partial

import numpy as np
import pytest

from keras_st.backend import keras
from keras_st.errors import DataWarning, InputError
from keras_st.inputs.batches import Batches
from keras_st.tasks.keras_estimator import KerasEstimator
from keras_st.training import keras_loop, train
from keras_st.training.recipe import Recipe
from keras_st.training.run import Run
from tests.training.toy import AtStep, EpochWeights, ToyBatches, fit_toy

WORSENING = ToyBatches(slope=-1)
ctrl_c = partial(signal.raise_signal, signal.SIGINT)


@pytest.fixture(autouse=True)
def default_interrupts():
    """Processes that a shell starts in the background ignore Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def watched(*callbacks):
    return Run(verbose=0, callbacks=callbacks)


def test_the_loop_gives_what_keras_own_fit_gives(monkeypatch):
    weights, history = fit_toy(validation=ToyBatches(7))
    monkeypatch.setattr(train, "fit", keras_loop.fit)
    expected, expected_history = fit_toy(validation=ToyBatches(7))
    np.testing.assert_allclose(weights, expected, atol=1e-6)
    assert history == [pytest.approx(logs) for logs in expected_history]
    assert history[-1]["val_loss"] < history[0]["val_loss"]


@pytest.mark.parametrize(("anneal", "epochs"), [(False, 3), (True, 4)])
def test_early_stopping_keeps_the_best_weights_and_still_anneals(anneal, epochs):
    watcher = EpochWeights()
    weights, history = fit_toy(watched(watcher), validation=WORSENING, epochs=20, patience=2, anneal=anneal)
    assert len(history) == epochs
    assert np.argmin([logs["val_loss"] for logs in history]) == 0
    np.testing.assert_array_equal(weights, watcher.seen[0])


def test_xla_changes_no_result():
    np.testing.assert_allclose(fit_toy(xla=True)[0], fit_toy()[0], atol=1e-5)


def test_without_patience_the_last_weights_stay():
    watcher = EpochWeights()
    weights, history = fit_toy(watched(watcher), validation=WORSENING)
    assert len(history) == 4
    np.testing.assert_array_equal(weights, watcher.seen[-1])


def test_a_loss_that_is_not_finite_stops_the_fit_at_once():
    counter = AtStep()
    with pytest.raises(InputError, match="loss became nan in epoch 1 of toy"):
        fit_toy(watched(counter), ToyBatches(500, slope=np.nan))
    assert counter.steps == 0


def test_ctrl_c_keeps_the_best_weights_and_shortens_later_stages():
    watcher = EpochWeights()
    run = watched(watcher, counter := AtStep(7, ctrl_c))
    with pytest.warns(
        DataWarning, match="interrupted in epoch 3 of 50, and keeps the best weights so far, from epoch 1"
    ):
        weights, _ = fit_toy(run, validation=WORSENING, epochs=50)
    assert counter.steps == 8
    np.testing.assert_array_equal(weights, watcher.seen[0])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    fit_toy(run, epochs=50)
    assert counter.steps == 8 + 3


def test_a_second_ctrl_c_aborts():
    with pytest.raises(KeyboardInterrupt):
        fit_toy(watched(AtStep(2, ctrl_c), AtStep(2, ctrl_c)))


def test_ctrl_c_aborts_while_there_is_nothing_to_keep():
    with pytest.raises(KeyboardInterrupt):
        fit_toy(watched(keras.callbacks.LambdaCallback(on_train_begin=lambda _: ctrl_c())))


class Sequences(Batches):
    def __init__(self, lengths):
        super().__init__(None, None, batch_size=2, epoch_targets=0)
        self.lengths = lengths

    def sample_epoch(self, rng):
        return self.lengths

    def make_batch(self, length, rng):
        return (
            {"x": np.ones((2, length, 1), np.float32)},
            np.ones((2, length, 1), np.float32),
            np.ones((2, length), np.float32),
        )


class Counting(keras.layers.Dense):
    traces = 0

    def call(self, inputs):
        self.traces += 1
        return super().call(inputs)


def test_changing_shapes_are_traced_once_in_training_and_once_in_prediction():
    layer, x = Counting(1), keras.Input((None, 1), name="x")
    model = keras.Model({"x": x}, layer(x))
    model.compile(loss="mse")
    train.train(
        lambda: model, Sequences((3, 3, 3, 4, 5, 6)), None, Recipe(epochs=2), Run(verbose=0), label="toy"
    )
    assert layer.traces == 1
    network, (kernel, bias) = KerasEstimator(model), layer.get_weights()
    for shape in [(1, 1, 1), (1, 7, 1), (5, 2, 1)]:
        np.testing.assert_allclose(
            network({"x": np.ones(shape), "unused": None}), np.full(shape, (kernel + bias).item())
        )
    assert layer.traces == 2


def test_a_length_that_the_samples_miss_still_trains():
    x = keras.Input((None, 1), name="x")
    model = keras.Model({"x": x}, keras.layers.Dense(1)(x))
    model.compile(loss="mse")
    train.train(
        lambda: model,
        Sequences((3, 9, *[3] * 30)),
        None,
        Recipe(epochs=1),
        watched(counter := AtStep()),
        label="toy",
    )
    assert counter.steps == 32
