"""What a builder may know of the training data."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from keras_st.inputs.batches import Arrays

if TYPE_CHECKING:
    import keras

# Each input's shape after the batch axis, and its type.
InputSpecs = dict[str, tuple[tuple[int | None, ...], str]]


@dataclass(frozen=True, eq=False)
class Profile(ABC):
    """Sizes and statistics of the training data, each computed when first asked for.

    Attributes:
        schema: The ids and options that cut inputs from data. It has `to_json()`.
        data: The data given to `fit`.
        trained: Which of its steps, visits or trips the statistics may use.
        seed: For the statistics that sample.
        previous: The predictor that is being updated, if any.
        source: Another city's data, if the fit has one.
        training_inputs: The inputs that only training varies, which a call may leave out.
    """

    training_inputs: ClassVar[tuple[str, ...]] = ()

    schema: Any
    data: Any
    trained: np.ndarray
    seed: int = 0
    previous: Any = None
    source: Any = None

    @classmethod
    @abstractmethod
    def from_data(
        cls, data: Any, options: Any, trained: np.ndarray, seed: int, previous: Any, source: Any
    ) -> Self:
        """The profile under the task's `options`. Data that is too little to learn from is refused here."""

    def applied_to(self, data: Any, trained: np.ndarray) -> Self:
        """This profile's ids and statistics, around other `data`."""
        other = replace(self, data=data, trained=trained)
        vars(other)["memory"] = self.memory
        return other

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two profiles if a model of the one can read the other's batches."""
        ids = {
            name: value for name, value in self.schema.to_json().items() if name not in ("window", "history")
        }
        digest = hashlib.sha256(
            json.dumps([ids, self.input_specs(), repr(self.source)], default=str).encode()
        )
        for name in sorted(self.memory):
            digest.update(np.ascontiguousarray(self.memory[name]).data)
        return digest.hexdigest()

    @property
    @abstractmethod
    def memory(self) -> Arrays:
        """The arrays that the predictor keeps, and that an update continues from."""

    @abstractmethod
    def input_specs(self) -> InputSpecs: ...

    def inputs(self, prefix: str = "") -> dict[str, "keras.KerasTensor"]:
        """New Keras inputs for a model of this data."""
        from keras_st.backend import keras

        specs = self.input_specs().items()
        return {
            name: keras.Input(shape, dtype=dtype, name=prefix + name, optional=name in self.training_inputs)
            for name, (shape, dtype) in specs
        }
