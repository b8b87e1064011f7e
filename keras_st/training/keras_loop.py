"""The fit loop on backends other than TensorFlow: Keras's own."""

from keras_st.backend import keras
from keras_st.training.dataset import Dataset


def fit(
    model: keras.Model,
    training: Dataset,
    validation: Dataset | None,
    epochs: range,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    # Keras ends an epoch of its data more often than it trains one, so the count is set here.
    training.advances = False
    turn = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: setattr(training, "epoch", epoch))
    model.fit(
        training,
        validation_data=validation,
        initial_epoch=epochs.start,
        epochs=epochs.stop,
        shuffle=False,
        verbose=0,
        callbacks=[turn, *callbacks],
    )
