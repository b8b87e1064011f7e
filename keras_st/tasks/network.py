"""A Keras model as an estimator."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import keras_st.layers  # noqa: F401  (registers the layers that saved models name)
from keras_st import zoo
from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.tasks.estimator import Estimator, State
from keras_st.training.batches import Arrays

if TYPE_CHECKING:
    from keras_st.tasks.job import Job

FILE = "model.keras"


@dataclass
class Network(Estimator):
    model: keras.Model

    @classmethod
    def fit(cls, job: "Job") -> Self:
        trainer = job.settings.row.trainer
        return zoo.resolve(trainer)(job) if trainer else job.settings.task.train(job)

    def __call__(self, inputs: Arrays) -> Any:
        return self.model.predict_on_batch({name: inputs[name] for name in self.model.input})

    def state(self) -> State:
        if "__lambda__" in self.model.to_json():
            raise InputError(
                "A saved predictor holds no code. Replace the model's lambda with a registered layer."
            )
        with TemporaryDirectory() as folder:
            self.model.save(path := Path(folder, FILE))
            return {FILE: path.read_bytes()}

    @classmethod
    def restore(cls, state: State) -> Self:
        with TemporaryDirectory() as folder:
            (path := Path(folder, FILE)).write_bytes(bytes(state[FILE]))
            return cls(keras.saving.load_model(path, compile=False, safe_mode=True))
