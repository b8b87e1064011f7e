"""How a network is trained, and how one run of that training behaves."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from keras_st.errors import InputError, check_choice, check_count, check_counts, check_number
from keras_st.files import FilePath
from keras_st.training.course import Course

STRATEGIES = ("single", "mirrored", "multi_worker")


@dataclass(frozen=True)
class Recipe:
    """The training options of every model. Each can be given to `fit`.

    Attributes:
        epochs: Passes over the training targets.
        epoch_targets: On larger data an epoch is a sample of this many targets, which bounds fit time.
        batch_size: Examples in a batch. What one example holds is the task's choice.
        learning_rate: Adam's highest rate.
        anneal: Warm the rate up, then lower it to zero along a cosine.
        weight_decay: Decoupled decay on kernels.
        embedding_decay: Decoupled decay on embeddings; by default, the same.
        clip_norm: The largest global gradient norm.
        patience: Stop after this many epochs without a better validation loss, and keep the best weights.
        refit: Once validated, train on with the validation data too, for this share of `epochs`.
        xla: Compile the training step with XLA; `"auto"` does so for stages long enough to repay it.
    """

    epochs: int = 15
    epoch_targets: int = 600_000
    batch_size: int = 4
    learning_rate: float = 0.003
    anneal: bool = True
    weight_decay: float = 0.0
    embedding_decay: float | None = None
    clip_norm: float | None = 1.0
    patience: int | None = None
    refit: float = 0.0
    xla: bool | str = False

    def __post_init__(self) -> None:
        check_counts(epochs=self.epochs, epoch_targets=self.epoch_targets, batch_size=self.batch_size)
        check_choice("xla", self.xla, (True, False, "auto"))
        if self.patience is not None:
            check_count("patience", self.patience)
        for name in ("learning_rate", "weight_decay", "embedding_decay", "clip_norm", "refit"):
            if (value := getattr(self, name)) is not None:
                check_number(name, value)


@dataclass(frozen=True)
class Run:
    """The arguments of `fit` that belong to one run, not to the model.

    Its stages share `course`, also through `dataclasses.replace`.
    """

    seed: int = 0
    verbose: int = 1
    strategy: Any = None
    checkpoint: FilePath | None = None
    callbacks: tuple[Any, ...] = ()
    course: Course = field(default_factory=Course, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_count("seed", self.seed, least=0, most=2**31 - 1)
        if self.strategy is not None and not hasattr(self.strategy, "num_replicas_in_sync"):
            check_choice("strategy", self.strategy, STRATEGIES)
        if not isinstance(self.checkpoint, str | PathLike | None):
            raise InputError(f"checkpoint must be the path of a folder, not {self.checkpoint!r}.")

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C was pressed. Stages that a predictor can do without should then be left out."""
        return self.course.interrupted()

    @property
    def is_chief(self) -> bool:
        """Whether this process writes files: of several workers, only one does."""
        if self.strategy in (None, "single", "mirrored"):
            return True
        from keras_st.training.strategies import find_strategy

        return find_strategy(self.strategy).extended.should_checkpoint
