"""The one fit routine."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.training.batches import Batches
from keras_st.training.callbacks import Progress, Supervisor
from keras_st.training.checkpoint import Checkpoint
from keras_st.training.dataset import Dataset
from keras_st.training.optimizer import make_optimizer
from keras_st.training.recipe import Recipe, Run
from keras_st.training.strategies import find_strategy, worker_total

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    from keras_st.training.tensorflow_loop import FusedAdamW as Optimizer
    from keras_st.training.tensorflow_loop import fit
else:
    from keras_st.training.keras_loop import fit
    from keras_st.training.optimizer import GroupedAdamW as Optimizer

# Compiling takes seconds, which a shorter stage does not win back.
XLA_STEPS = 400

History = list[dict[str, float]]


def train(
    make_model: Callable[[], keras.Model],
    training: Batches,
    validation: Batches | None,
    recipe: Recipe,
    run: Run,
    *,
    label: str,
    metrics: Callable[[], Sequence[keras.Metric]] = list,
) -> tuple[keras.Model, History]:
    """Train a model and return it, on one device, with each epoch's logs.

    A stage that begins after Ctrl-C gets a single epoch, so that the fit ends soon and usable.

    Args:
        make_model: Returns a new model, compiled with its loss. It is called here, as is `metrics`,
            because variables must be made after seeding and under the run's strategy. After a fit
            under a strategy it is called again, for the model to return.
        training: The batches to learn from.
        validation: The batches to report on and, with `recipe.patience`, to stop by.
        recipe: The optimiser and schedule.
        run: The seed, verbosity, strategy, checkpoint and further callbacks.
        label: Names this stage of the fit; each stage has its own.
        metrics: Returns the weighted metrics to report beside the loss.
    """
    if not len(training):
        raise InputError(f"{label} has no targets to train on. Give more data, or a smaller validation=.")
    strategy = find_strategy(run.strategy)
    run.course.total = worker_total(strategy)
    run.course.stages += 1
    if hurried := run.interrupted:
        recipe, run = replace(recipe, epochs=1), replace(run, checkpoint=None)
    supervisor = Supervisor(recipe, len(training), label, run.course)
    supervisor.interruptible = not hurried

    keras.utils.set_random_seed(run.seed)
    with strategy.scope() if strategy else nullcontext():
        model = make_model()
        optimizer = make_optimizer(recipe, len(training), Optimizer)
        compiled = recipe.epochs * len(training) >= XLA_STEPS if recipe.xla == "auto" else recipe.xla
        xla = (compiled and strategy is None) if ON_TENSORFLOW else "auto"
        model.compile(optimizer, model.loss, weighted_metrics=metrics(), jit_compile=xla)
        optimizer.build(model.trainable_weights)
    with run.course.interruptible():
        _run_stage(model, supervisor, training, validation, run)
        if strategy:
            weights, model = model.get_weights(), make_model()
            model.set_weights(weights)
    # A new optimiser keeps the spent one's state out of saved files.
    model.compile(make_optimizer(recipe), model.loss)
    return model, supervisor.history


def _run_stage(
    model: keras.Model, supervisor: Supervisor, training: Batches, validation: Batches | None, run: Run
) -> None:
    """Train for the epochs that the checkpoint, if there is one, has left to do."""
    batches = Dataset(training, model.input)
    held_out = Dataset(validation, model.input) if validation else None
    callbacks, epochs = [supervisor, *run.callbacks], range(supervisor.recipe.epochs)
    if run.checkpoint is not None:
        callbacks.append(checkpoint := Checkpoint(model, supervisor, batches, held_out, run))
        checkpoint.resume()
        epochs = epochs[len(supervisor.history) :]
        if checkpoint.finished or not epochs:
            supervisor.set_model(model)
            supervisor.on_train_end()
            return
    if run.verbose and run.is_chief:
        callbacks.insert(0, Progress(supervisor.label, epochs, len(training)))
    fit(model, batches, held_out, epochs, callbacks)
