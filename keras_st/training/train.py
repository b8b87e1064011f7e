"""The one fit routine."""

from collections.abc import Callable, Sequence

from keras_st.backend import keras
from keras_st.training.batches import Batches
from keras_st.training.callbacks import Progress, Supervisor
from keras_st.training.dataset import Dataset
from keras_st.training.optimizer import make_optimizer
from keras_st.training.recipe import Recipe, Run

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
    """Train a model and return it with each epoch's logs.

    Args:
        make_model: Returns the model, compiled with its loss. It is called here, as is `metrics`,
            because variables must be made after seeding and under the run's strategy.
        training: The batches to learn from.
        validation: The batches to report on and, with `recipe.patience`, to stop by.
        recipe: The optimiser and schedule.
        run: The seed, verbosity, strategy, checkpoint and further callbacks.
        label: Names this stage of the fit; each stage has its own.
        metrics: Returns the weighted metrics to report beside the loss.
    """
    keras.utils.set_random_seed(run.seed)
    model = make_model()
    loss = model.loss
    optimizer = make_optimizer(recipe, len(training))
    model.compile(optimizer, loss, weighted_metrics=metrics(), jit_compile=recipe.xla or "auto")
    supervisor = Supervisor(recipe, len(training))
    progress = [Progress(label, recipe.epochs * len(training))] if run.verbose else []
    model.fit(
        Dataset(training, model.input),
        validation_data=validation and Dataset(validation, model.input),
        epochs=recipe.epochs,
        shuffle=False,
        verbose=0,
        callbacks=[supervisor, *progress, *run.callbacks],
    )
    # A new optimiser keeps the spent one's state out of saved files.
    model.compile(make_optimizer(recipe), loss)
    return model, supervisor.history
