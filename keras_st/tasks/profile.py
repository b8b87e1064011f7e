"""What a builder may know of the training data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_st.training.batches import Arrays

if TYPE_CHECKING:
    import keras

    from keras_st.tasks.job import Job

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
    """

    schema: Any
    data: Any
    trained: np.ndarray
    seed: int = 0
    previous: Any = None

    @classmethod
    @abstractmethod
    def of(cls, job: "Job") -> Self:
        """The job's profile. Data that is too little to learn from is refused here."""

    @property
    @abstractmethod
    def memory(self) -> Arrays:
        """The arrays that the predictor keeps, and that an update continues from."""

    @abstractmethod
    def input_specs(self) -> InputSpecs: ...

    def inputs(self) -> dict[str, "keras.KerasTensor"]:
        """New Keras inputs for a model of this data."""
        from keras_st.backend import keras

        specs = self.input_specs().items()
        return {name: keras.Input(shape, dtype=dtype, name=name) for name, (shape, dtype) in specs}
