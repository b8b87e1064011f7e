"""The one fit routine."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.batches import Batches
from keras_st.training.callbacks import AnnealedEarlyStopping, Progress
from keras_st.training.checkpoint import Checkpoint
from keras_st.training.dataset import Dataset
from keras_st.training.optimizer import GroupedAdamW, annealing_conflict, make_optimizer
from keras_st.training.recipe import Recipe
from keras_st.training.run import Run
from keras_st.training.strategies import find_strategy, ready_devices, worker_total

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    from keras_st.training.tensorflow_loop import DistributedAdamW as Optimizer
    from keras_st.training.tensorflow_loop import fit
else:
    from keras_st.training.keras_loop import fit
    from keras_st.training.optimizer import GroupedAdamW as Optimizer

# Compiling takes seconds, which a shorter stage does not win back.
XLA_STEPS = 400
RATE_SETTERS = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)


def train(
    make_model: Callable[[], keras.Model],
    training: Batches,
    validation: Batches | None,
    recipe: Recipe,
    run: Run,
    *,
    label: str,
    seed: int = 0,
    metrics: Callable[[], Sequence[keras.Metric]] = list,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    optimizer_type: type[GroupedAdamW] = Optimizer,
) -> tuple[keras.Model, list[dict[str, float]]]:
    """Train a model and return it, on one device, with each epoch's logs.

    A stage that begins after Ctrl-C gets a single epoch, so that the fit ends soon and usable.

    Args:
        make_model: Returns a new model, compiled with its loss. It is called here, as is `metrics`,
            because variables must be made after seeding and under the run's strategy. After a fit
            under a strategy it is called again, for the model to return.
        training: The batches to learn from.
        validation: The batches to report on and, with `recipe.patience`, to stop by.
        recipe: The optimiser and schedule.
        run: The verbosity, strategy, checkpoint and the user's callbacks.
        label: Names this stage of the fit; each stage has its own.
        seed: Seeds the weights and dropout.
        metrics: Returns the weighted metrics to report beside the loss.
        callbacks: Further callbacks, for this stage alone.
        optimizer_type: Takes the steps, in place of AdamW.
    """
    if not len(training):
        raise InputError(f"{label} has no targets to train on. Give more data, or a smaller validation=.")
    for callback in run.callbacks:
        if recipe.anneal and isinstance(callback, RATE_SETTERS):
            raise annealing_conflict(type(callback).__name__)
    strategy = find_strategy(run.strategy)
    run.total, run.devices = worker_total(strategy), ready_devices(strategy)
    run.stages += 1
    if hurried := run.interrupted():
        recipe = replace(recipe, epochs=1)
    stopping = AnnealedEarlyStopping(recipe, label, run)
    stopping.interruptible = not hurried

    keras.utils.set_random_seed(seed)
    with strategy.scope() if strategy else nullcontext():
        model = make_model()
        optimizer = make_optimizer(recipe, len(training), optimizer_type)
        compiled = recipe.epochs * len(training) >= XLA_STEPS if recipe.xla == "auto" else recipe.xla
        xla = (compiled and strategy is None) if ON_TENSORFLOW else "auto"
        model.compile(optimizer, model.loss, weighted_metrics=metrics(), jit_compile=xla)
        model.optimizer.build(model.trainable_weights)
    with run.interruptible():
        _run_stage(model, stopping, training, validation, [*callbacks, *run.callbacks], seed)
        if strategy:
            weights, model = model.get_weights(), make_model()
            model.set_weights(weights)
    # A new optimiser keeps the spent one's state out of saved files.
    model.compile(make_optimizer(recipe), model.loss)
    return model, stopping.history


def _run_stage(
    model: keras.Model,
    stopping: AnnealedEarlyStopping,
    training: Batches,
    validation: Batches | None,
    callbacks: list[keras.callbacks.Callback],
    seed: int,
) -> None:
    """Train for the epochs that the checkpoint, if there is one, has left to do."""
    batches = Dataset(training, model.input)
    held_out = Dataset(validation, model.input) if validation else None
    run, callbacks, epochs = stopping.run, [stopping, *callbacks], range(stopping.recipe.epochs)
    if run.checkpoint is not None and stopping.interruptible:
        callbacks.append(checkpoint := Checkpoint(model, stopping, batches, held_out, run, seed))
        checkpoint.resume()
        epochs = epochs[len(stopping.history) :]
        if checkpoint.finished or not epochs:
            stopping.set_model(model)
            stopping.on_train_end()
            return
    if run.verbose and run.is_chief:
        callbacks.insert(0, Progress(f"{stopping.label} on {run.devices}", epochs, len(training)))
    fit(model, batches, held_out, epochs, callbacks)
