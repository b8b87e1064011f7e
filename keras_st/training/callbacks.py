"""What watches a fit: the supervisor that steers it, and the progress bar."""

import math
from typing import Any

from tqdm.auto import tqdm

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.training.recipe import Recipe


class Supervisor(keras.callbacks.Callback):
    """Keeps the history and the best weights, and stops early without skipping the annealing."""

    def __init__(self, recipe: Recipe, epoch_steps: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.planned_steps = recipe.epochs * epoch_steps
        self.history: list[dict[str, float]] = []
        self.best_loss = math.inf
        self.best_epoch = 0
        self.best_weights: list[Any] = []
        self.winding_down = False

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.history.append({name: float(value) for name, value in logs.items()})
        if not math.isfinite(logs["loss"]):
            raise InputError(
                f"The loss became {logs['loss']} in epoch {epoch + 1}. "
                f"Try a learning_rate below {self.recipe.learning_rate}, and check the data for extreme values."
            )
        if (loss := logs.get("val_loss", math.inf)) < self.best_loss:
            self.best_loss, self.best_epoch, self.best_weights = loss, epoch, self.model.get_weights()
        if self.winding_down:
            self.model.stop_training = True
        elif self.best_weights and epoch - self.best_epoch >= (self.recipe.patience or math.inf):
            self._wind_down()

    def on_train_end(self, logs: Any = None) -> None:
        if self.recipe.patience and self.best_weights:
            self.model.set_weights(self.best_weights)

    def _wind_down(self) -> None:
        """Stop, after one more epoch that anneals from the best weights if the recipe anneals."""
        self.winding_down = True
        self.model.stop_training = not self.recipe.anneal
        self.model.set_weights(self.best_weights)
        self.model.optimizer.iterations.assign_add(self.planned_steps)


class Progress(keras.callbacks.Callback):
    """One bar for the whole fit, with the latest validation error."""

    def __init__(self, label: str, steps: int) -> None:
        super().__init__()
        self.bar = tqdm(desc=label, total=steps, unit="batch", mininterval=0.5)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        validation = {name: value for name, value in logs.items() if name.startswith("val_")}
        self.bar.set_postfix(validation or logs, refresh=False)

    def on_train_end(self, logs: Any = None) -> None:
        self.bar.close()
