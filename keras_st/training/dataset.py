"""`Batches` in the form that `keras.Model.fit` takes."""

from collections.abc import Collection

from keras_st.backend import keras
from keras_st.inputs.batches import Batch, Batches


class Dataset(keras.utils.PyDataset):
    """Serves each epoch's batches in turn, with only the inputs in `names` if given.

    `fingerprint` is that of their profile, by which a model knows batches that are not its own.
    """

    def __init__(
        self, batches: Batches, names: Collection[str] | None = None, fingerprint: str | None = None
    ) -> None:
        super().__init__()
        self.batches = batches
        self.names = names
        self.fingerprint = fingerprint
        self.epoch = 0
        self.advances = batches.training

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Batch:
        return self.get(self.epoch, index)

    def get(self, epoch: int, index: int) -> Batch:
        inputs, targets, weights = self.batches.get(epoch, index)
        return {name: inputs[name] for name in self.names or inputs}, targets, weights

    def on_epoch_end(self) -> None:
        self.epoch += self.advances
