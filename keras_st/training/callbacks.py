"""What watches a fit: early stopping, and the progress bar."""

import math
import sys
from typing import Any

import numpy as np
from tqdm import tqdm

from keras_st.backend import keras
from keras_st.errors import InputError, warn
from keras_st.training.optimizer import unwrapped
from keras_st.training.recipe import Recipe
from keras_st.training.run import Run

# JAX queues steps ahead of the device, and a callback that waited for each loss would stall it.
ASYNC_BATCH_ENDS = keras.backend.backend() == "jax"
LOG_SECONDS = 30


class AnnealedEarlyStopping(keras.callbacks.Callback):
    """Keeps the history and the best weights, and stops early without skipping the annealing.

    Keras's `EarlyStopping` cannot anneal, and forgets its patience on resuming. This one also ends the
    stage on a loss that is not finite, and on a Ctrl-C that comes while it trains.
    """

    async_safe = ASYNC_BATCH_ENDS

    def __init__(self, recipe: Recipe, label: str, run: Run) -> None:
        super().__init__()
        self.recipe, self.label, self.run = recipe, label, run
        self.history: list[dict[str, float]] = []
        self.best_loss = math.inf
        self.best_epoch = 0
        self.best_weights: list[Any] = []
        self.winding_down = False
        self.interrupted = False
        self.interruptible = True

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("history", "best_loss", "best_epoch", "winding_down")}

    def restore(self, state: dict[str, Any], best_weights: list[Any]) -> None:
        for name in self.state():
            setattr(self, name, state[name])
        self.best_weights = best_weights

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._check_finite("loss", logs["loss"], len(self.history) + 1)
        self.run.learnt = True
        if self.interruptible and self.run.interrupted():
            # `self.model` would fetch JAX's state from under the running step.
            self.interrupted = self._model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.history.append({name: float(value) for name, value in logs.items()})
        self._check_finite("validation loss", logs.get("val_loss", 0), epoch + 1)
        if (loss := logs.get("val_loss", math.inf)) < self.best_loss:
            self.best_loss, self.best_epoch, self.best_weights = loss, epoch, self.model.get_weights()
        if self.winding_down or self.interrupted:
            self.model.stop_training = True
        elif self.best_weights and epoch - self.best_epoch >= (self.recipe.patience or math.inf):
            self._wind_down()

    def on_train_end(self, logs: Any = None) -> None:
        if (self.recipe.patience or self.interrupted) and self.best_weights:
            self.model.set_weights(self.best_weights)
        largest = np.max([np.abs(weight.numpy()).max(initial=0) for weight in self.model.trainable_weights])
        self._check_finite("largest weight", largest, len(self.history))
        if self.interrupted:
            kept = (
                f"best weights so far, from epoch {self.best_epoch + 1}"
                if self.best_weights
                else "latest weights"
            )
            warn(
                f"{self.label} was interrupted in epoch {len(self.history)} of {self.recipe.epochs}, "
                f"and keeps the {kept}."
            )

    def _wind_down(self) -> None:
        """Stop, after one more epoch that anneals from the best weights if the recipe anneals."""
        self.winding_down = True
        self.model.stop_training = not self.recipe.anneal
        self.model.set_weights(self.best_weights)
        if self.recipe.anneal:
            unwrapped(self.model.optimizer).wind_down()

    def _check_finite(self, name: str, value: float, epoch: int) -> None:
        if not math.isfinite(value):
            raise InputError(
                f"The {name} became {value} in epoch {epoch} of {self.label}. "
                f"Try a learning_rate below {self.recipe.learning_rate}, "
                "and check the data for extreme values."
            )


class Progress(keras.callbacks.Callback):
    """One bar for the stage, with the latest validation error."""

    async_safe = ASYNC_BATCH_ENDS

    def __init__(self, label: str, epochs: range, epoch_steps: int) -> None:
        super().__init__()
        done, total = epochs.start * epoch_steps, epochs.stop * epoch_steps
        # In a log, each update is a line for ever. A notebook's stream is no terminal either, but redraws.
        pause = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else LOG_SECONDS
        self.bar = tqdm(
            desc=label, initial=done, total=total, unit="batch", mininterval=pause, maxinterval=math.inf
        )

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        validation = {name: value for name, value in logs.items() if name.startswith("val_")}
        self.bar.set_postfix(validation or logs, refresh=False)

    def on_train_end(self, logs: Any = None) -> None:
        self.bar.close()
