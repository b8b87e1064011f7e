"""Anything that maps a batch to outputs: a network, trees or a mean."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from keras_st.inputs.batches import Arrays

State = dict[str, np.ndarray | bytes]


class Estimator(ABC):
    """The part of a predictor that differs from model to model.

    Write one as a dataclass whose fields are plain arrays, or the bytes of a library's own
    format, and it saves and loads as it is. Its classmethod `fit(job, *, options)` returns it
    fitted; those keywords are the model's options.
    """

    @abstractmethod
    def __call__(self, inputs: Arrays) -> Any:
        """The outputs for one batch, in the form that the task's networks give."""

    def state(self) -> State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # type: ignore[attr-defined]

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)
