"""How a network is trained."""

from dataclasses import dataclass

from keras_st.errors import check_choice, check_count, check_counts, check_number


@dataclass(frozen=True)
class Recipe:
    """The training options of every model. Each can be given to `fit`.

    Attributes:
        epochs: Passes over the training targets. Only a pre-trained model may have none.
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
        check_count("epochs", self.epochs, least=0)
        check_counts(epoch_targets=self.epoch_targets, batch_size=self.batch_size)
        check_choice("xla", self.xla, (True, False, "auto"))
        if self.patience is not None:
            check_count("patience", self.patience)
        for name in ("learning_rate", "weight_decay", "embedding_decay", "clip_norm", "refit"):
            if (value := getattr(self, name)) is not None:
                check_number(name, value)
