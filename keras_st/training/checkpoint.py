"""A stage's state on disk, from which a killed fit goes on as if it had not been."""

import json
import math
import re
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.files import atomic_write
from keras_st.training.callbacks import AnnealedEarlyStopping
from keras_st.training.dataset import Dataset
from keras_st.training.run import Run

# Keras numbers layers and shared objects in the order that the process made them.
SERIAL_NUMBERS = re.compile(r'_\d+(?=")|(?<="shared_object_id": )\d+')


class Checkpoint(keras.callbacks.Callback):
    """Writes the weights, optimiser, random state and early stopping after each epoch, in one file a stage.

    The file also identifies all that led to them: the options, the network, its first weights and
    every batch so far. A fit that would not have reached this very state is refused.
    """

    def __init__(
        self,
        model: keras.Model,
        stopping: AnnealedEarlyStopping,
        training: Dataset,
        validation: Dataset | None,
        run: Run,
        seed: int,
    ) -> None:
        super().__init__()
        self.set_model(model)
        self.stopping, self.training, self.run = stopping, training, run
        self.path = Path(run.checkpoint or "").expanduser() / f"stage-{run.stages}.npz"
        network = model.to_json() + json.dumps(keras.saving.serialize_keras_object(model.loss))
        self.options = vars(stopping.recipe) | {"seed": seed, "stage": stopping.label}
        self.network = zlib.crc32(SERIAL_NUMBERS.sub("", network).encode())
        self.first_weights = [float(np.abs(weight, dtype=float).sum()) for weight in model.get_weights()]
        self.batches = _checksum(validation, 0, 0) if validation else 0
        self.finished = False

    def resume(self) -> None:
        """Take up the state in the file, if there is one. The optimiser must be built."""
        if self.path.exists():
            self._restore(*self._read())
        total, epochs = self.run.total, len(self.stopping.history)
        if total(epochs) != total(1) * epochs:
            raise InputError(
                f"The workers see different states in {self.path.parent}. Use a folder that they share."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self.stopping.interrupted:
            self.batches = _checksum(self.training, epoch, self.batches)
            self.finished = self.model.stop_training
            self._write()

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def _write(self) -> None:
        if not self.run.is_chief:
            return
        names = ("options", "network", "first_weights", "batches", "finished")
        state = {name: getattr(self, name) for name in names} | {"supervisor": self.stopping.state()}
        arrays = [variable.numpy() for variable in self._variables()] + self.stopping.best_weights
        with atomic_write(self.path) as draft:
            np.savez(draft, *arrays, state=json.dumps(state, default=float))

    def _read(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        try:
            with np.load(self.path) as file:
                return json.loads(str(file["state"])), [
                    file[f"arr_{index}"] for index in range(len(file) - 1)
                ]
        except (BadZipFile, OSError, EOFError, KeyError, ValueError) as error:
            raise InputError(
                f"{self.path} is damaged or is not a checkpoint. Delete it to fit afresh."
            ) from error

    def _restore(self, state: dict[str, Any], arrays: list[np.ndarray]) -> None:
        for name, value in self.options.items():
            if (found := state["options"].get(name)) != value:
                raise self._foreign(f"with {name}={found!r}, not {value!r}")
        for epoch in range(len(state["supervisor"]["history"])):
            self.batches = _checksum(self.training, epoch, self.batches)
        # Another kind of processor may round the first weights differently.
        same_start = all(
            math.isclose(*sums, rel_tol=1e-5)
            for sums in zip(state["first_weights"], self.first_weights, strict=False)
        )
        if (state["batches"], state["network"]) != (self.batches, self.network) or not same_start:
            raise self._foreign("to other data, or with other options")
        variables = self._variables()
        for variable, array in zip(variables, arrays, strict=False):
            variable.assign(array)
        self.stopping.restore(state["supervisor"], arrays[len(variables) :])
        self.finished = state["finished"]

    def _foreign(self, how: str) -> InputError:
        return InputError(
            f"The checkpoint in {self.path.parent} is of a fit {how}. "
            "Repeat that fit to resume it, or give another folder as checkpoint=."
        )


def _checksum(batches: Dataset, epoch: int, checksum: int) -> int:
    for index in range(len(batches)):
        for array in keras.tree.flatten(batches.get(epoch, index)):
            if array is not None:
                checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
