"""What a task supplies so that one `fit`, `compare`, `save` and `export` serve them all."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

import keras_st
from keras_st.data.clock import Moment, local_time
from keras_st.errors import InputError
from keras_st.inputs.batches import Batches
from keras_st.inputs.profile import Profile

if TYPE_CHECKING:
    from keras_st.tasks.endpoint import Endpoint
    from keras_st.tasks.predictor import Predictor

TASKS = {"demand": "DemandTask", "next_place": "NextPlaceTask", "travel_time": "TravelTimeTask"}
VALIDATION_SHARE = 0.1


class Task(ABC):
    """One kind of question. Importing a task does not import Keras.

    Its data has `len`, `until`, `since`, `timezone`, `period` (the naive start and end) and `times`,
    the naive time of each unit that can be a target: a step, a visit or a trip.

    Attributes:
        data_type: The class of its data.
        options_type: A dataclass of the options that shape its inputs, such as `history`.
        profile_type: What builders may know of the training data.
        predictor_type: Its predictor.
        trainer: Its networks' `Trainer`, unless a model has its own.
        primary_metric: The metric that `compare` measures skill by.
        baseline: The model that `compare` measures skill against.
        higher_is_better: Whether that metric is a score out of 1 and not an error.
    """

    data_type: ClassVar[type]
    options_type: ClassVar[type]
    profile_type: ClassVar[type[Profile]]
    predictor_type: ClassVar[type["Predictor"]]
    trainer: ClassVar[str] = "tasks.trainer:Trainer"
    primary_metric: ClassVar[str]
    baseline: ClassVar[str]
    higher_is_better: ClassVar[bool] = False

    @property
    def reader(self) -> Callable[..., Any]:
        """The function that reads its data."""
        return getattr(keras_st, f"read_{self.data_type.__name__.lower()}")

    @abstractmethod
    def sample(self) -> Any:
        """Small synthetic data, to size a model that is built without any."""

    @abstractmethod
    def batches_type(self, options: Any) -> type[Batches]:
        """The kind of batches that a model with these options trains on."""

    @abstractmethod
    def loss(self, profile: Any) -> Any:
        """The loss for a model whose builder did not compile it."""

    def metrics(self) -> list[Any]:
        """New Keras metrics, for a fit's progress."""
        return []

    @abstractmethod
    def endpoints(self, predictor: Any) -> dict[str, "Endpoint"]:
        """The signatures of a predictor's export, by name."""

    def split(self, data: Any, validation: float | Moment | None) -> np.ndarray:
        """Which units of `data` to validate on: the last share of them, or all from a time on."""
        times = np.asarray(data.times)
        share = VALIDATION_SHARE if validation is None else validation
        if share == 0:
            return np.zeros(len(times), bool)
        if isinstance(share, Real | float):
            if not 0 < share < 1:
                raise InputError(f"validation={share} must be a share from 0 to below 1, or a time.")
            start = np.sort(times)[min(round(len(times) * (1 - share)), len(times) - 1)]
        else:
            start = local_time(share, data.timezone, "validation").to_datetime64()
        held_out = times >= start
        if held_out.all() or not held_out.any():
            raise InputError(
                f"validation={share!r} leaves nothing to {'train' if held_out.all() else 'validate'} on: "
                "the data runs from {} to {}. Give more data, or another validation=.".format(*data.period)
            )
        return held_out

    def update_data(self, predictor: Any, data: Any) -> tuple[Any, np.ndarray]:
        """What an update with `data` trains on, and the units of that to calibrate anew on, if any."""
        return data, self.split(data, 0)


def find_task(name: str) -> Task:
    """Only the task that is asked for is imported, since each brings libraries of its own."""
    return pkgutil.resolve_name(f"keras_st.tasks.{name}.task:{TASKS[name]}")()


def check_data(data: Any, data_type: type, name: str = "data") -> None:
    if not issubclass(type(data), data_type):
        kind = data_type.__name__
        raise InputError(
            f"{name} must be {kind} for this model, not {type(data).__name__}. Use read_{kind.lower()}."
        )
    if not len(data):
        raise InputError(f"{name} is empty. Check the times given to until() and since().")
