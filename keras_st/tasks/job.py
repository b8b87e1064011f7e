"""What one stage of a fit works on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_st.data.clock import Moment
from keras_st.errors import InputError, check_count
from keras_st.inputs.batches import Batches
from keras_st.tasks.config import Config
from keras_st.tasks.task import check_data
from keras_st.training.run import Run

if TYPE_CHECKING:
    from keras_st.tasks.predictor import Predictor

EVERY_TARGET = 2**50


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that an estimator or a trainer needs.

    Attributes:
        config: The model and its options.
        data: All the data given to `fit`.
        validation_mask: Which of its steps, visits or trips are for validation.
        source: Another city's data, if given.
        seed: Seeds the weights and the batches.
        run: The verbosity, devices and the like.
        previous: The predictor to train on from, in a refit or an update.
        history: Each epoch's logs, filled in as the job trains.
    """

    config: Config
    data: Any
    validation_mask: np.ndarray
    source: Any = None
    seed: int = 0
    run: Run = field(default_factory=Run)
    previous: "Predictor | None" = None
    history: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_count("seed", self.seed, least=0, most=2**31 - 1)
        spec = self.config.spec
        if self.source is not None:
            if spec.task != "demand" or not spec.is_network:
                raise InputError(f"{spec.name!r} cannot learn from source=; neural demand models can.")
            check_data(self.source, self.config.task.data_type, "source")

    @classmethod
    def split(cls, config: Config, data: Any, validation: float | Moment | None = None, **rest: Any) -> Self:
        check_data(data, config.task.data_type)
        return cls(config, data, config.task.split(data, validation), **rest)

    @cached_property
    def profile(self) -> Any:
        """The statistics of the data outside validation."""
        options, trained = self.config.task_options, ~self.validation_mask
        kind = self.config.task.profile_type
        return kind.from_data(self.data, options, trained, self.seed, self.previous, self.source)

    def batches(self, training: bool, kind: type[Batches] | None = None) -> Batches:
        """The task's batches, or those of that `kind`, of the training or the validation targets."""
        config, targets = self.config, self.validation_mask != training
        kind = kind or config.task.batches_type(config.task_options)
        size, epoch_targets = config.recipe.batch_size, config.recipe.epoch_targets
        return kind(self.profile, targets, size, epoch_targets, training, self.seed)

    def changed(self, **options: Any) -> Self:
        return replace(self, config=self.config.changed(**options))

    def with_profile(self, profile: Any) -> Self:
        vars(job := replace(self))["profile"] = profile
        return job

    def extended_to(self, data: Any) -> Self:
        """A job with this one's tables and ids, which validates on all of `data` after this one's end."""
        later = np.asarray(data.times >= self.data.period[1].to_datetime64())
        job = replace(self.changed(epoch_targets=EVERY_TARGET), data=data, validation_mask=later)
        return job.with_profile(self.profile.applied_to(data, ~later))
