"""The fit loop on backends other than TensorFlow: Keras's own."""

from keras_st.backend import keras
from keras_st.training.dataset import Dataset


class _Pinned(Dataset):
    """Stays on the epoch it is given. Keras ends an epoch of its data more often than it trains one."""

    def on_epoch_end(self) -> None:
        pass


def fit(
    model: keras.Model,
    training: Dataset,
    validation: Dataset | None,
    epochs: range,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    batches = _Pinned(training.batches, training.names)
    turn = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: setattr(batches, "epoch", epoch))
    model.fit(
        batches,
        validation_data=validation and _Pinned(validation.batches, validation.names),
        initial_epoch=epochs.start,
        epochs=epochs.stop,
        shuffle=False,
        verbose=0,
        callbacks=[turn, *callbacks],
    )
