"""A Keras model as an estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.tasks.estimator import Estimator, State

FILE = "model.keras"


@dataclass
class KerasEstimator(Estimator):
    """With `eager`, calls are slower but the first traces no graph, which suits a program that makes few."""

    model: keras.Model
    eager: bool = False

    def __call__(self, inputs: Arrays) -> Any:
        inputs = {name: inputs[name] for name in self.model.input}
        if self.eager:
            return keras.tree.map_structure(keras.ops.convert_to_numpy, self.model(inputs, training=False))
        return self._forward(inputs)

    @cached_property
    def _forward(self) -> Callable[[Arrays], Any]:
        """On TensorFlow, one graph for all batch sizes and lengths; Keras would trace several."""
        model = self.model
        if keras.backend.backend() != "tensorflow":
            return model.predict_on_batch
        import tensorflow as tf

        specs = {name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in model.input.items()}
        graph = tf.function(
            lambda *tensors: model(dict(zip(specs, tensors, strict=True)), training=False), autograph=False
        ).get_concrete_function(*specs.values())

        def forward(inputs: Arrays) -> Any:
            tensors = (
                tf.constant(inputs[name].astype(spec.dtype.name, copy=False)) for name, spec in specs.items()
            )
            return tf.nest.map_structure(lambda output: output.numpy(), graph(*tensors))

        return forward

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
