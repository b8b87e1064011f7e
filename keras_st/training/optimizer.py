"""The optimiser and learning-rate schedule that a `Recipe` describes."""

import math
from typing import Any

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.training.recipe import Recipe

WARMUP_SHARE = 0.05


@keras.saving.register_keras_serializable("keras_st")
class WarmCosine(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, then a cosine down to zero at `epochs * epoch_steps`.

    Unlike Keras's `CosineDecay`, it can wind down early: with that total added to the step, the rate
    falls from where it was to zero within the epoch. It thus keeps no state for a checkpoint to miss.
    """

    def __init__(self, peak: float, epochs: int, epoch_steps: int) -> None:
        self.peak = peak
        self.epochs = epochs
        self.epoch_steps = epoch_steps

    def __call__(self, step: Any) -> Any:
        ops, total = keras.ops, self.epochs * self.epoch_steps
        progress = (ops.cast(step % total, "float32") + 0.5) / total
        rate = self.peak * ops.minimum(progress / WARMUP_SHARE, (1 + ops.cos(math.pi * progress)) / 2)
        epoch_left = 1 - ops.cast(step % self.epoch_steps, "float32") / self.epoch_steps
        return ops.where(step < total, rate, rate * epoch_left)

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "epochs": self.epochs, "epoch_steps": self.epoch_steps}


@keras.saving.register_keras_serializable("keras_st")
class GroupedAdamW(keras.optimizers.Adam):
    """AdamW with one decay for kernels, another for embeddings and none for vectors such as biases.

    Keras's own has a single rate of decay, and embeddings here need up to 200 times the kernels'.
    """

    def __init__(self, kernel_decay: float = 0.0, embedding_decay: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_decay = kernel_decay
        self.embedding_decay = embedding_decay

    def build(self, variables: Any) -> None:
        super().build(variables)
        self.decays = tuple(self._decay_of(variable) for variable in variables)

    def _decay_of(self, variable: keras.Variable) -> float:
        if variable.name == "embeddings":
            return self.embedding_decay
        return self.kernel_decay if len(variable.shape) > 1 else 0.0

    @keras.optimizers.Adam.learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        if isinstance(self._learning_rate, WarmCosine):
            raise annealing_conflict("A callback")
        keras.optimizers.Adam.learning_rate.fset(self, rate)

    def wind_down(self) -> None:
        """Have `WarmCosine` reach zero within the next epoch."""
        self.iterations.assign_add(self._learning_rate.epochs * self._learning_rate.epoch_steps)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if decay := self.decays[self._get_variable_index(variable)]:
            self.assign(variable, variable * (1 - decay * learning_rate))
        self.adam_step(gradient, variable, learning_rate)

    def adam_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        super().update_step(gradient, variable, learning_rate)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "kernel_decay": self.kernel_decay,
            "embedding_decay": self.embedding_decay,
        }


def annealing_conflict(setter: str) -> InputError:
    return InputError(
        f"{setter} sets the learning rate, which this fit anneals. Give anneal=False to leave it free."
    )


def unwrapped(optimizer: Any) -> GroupedAdamW:
    """Under `mixed_float16`, Keras wraps the optimiser in one that scales the loss."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def make_optimizer(
    recipe: Recipe, epoch_steps: int | None = None, kind: type[GroupedAdamW] = GroupedAdamW
) -> GroupedAdamW:
    """The recipe's optimiser. Without `epoch_steps` to schedule over, its rate is constant."""
    rate: Any = float(recipe.learning_rate)
    if recipe.anneal and epoch_steps:
        rate = WarmCosine(rate, recipe.epochs, epoch_steps)
    embedding_decay = recipe.weight_decay if recipe.embedding_decay is None else recipe.embedding_decay
    return kind(
        recipe.weight_decay, embedding_decay, learning_rate=rate, global_clipnorm=recipe.clip_norm or None
    )
