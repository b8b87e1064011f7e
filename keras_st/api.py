"""Build, fit and load models by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from keras_st.data.clock import Moment
from keras_st.errors import InputError
from keras_st.files import FilePath
from keras_st.tasks import storage
from keras_st.tasks.job import Job
from keras_st.tasks.settings import Settings
from keras_st.training.recipe import Run

if TYPE_CHECKING:
    import keras


def build(name: str, *, data: Any = None, preset: str = "default", **options: Any) -> "keras.Model":
    """A compiled, untrained functional model.

    Args:
        name: A network in `list_models()`.
        data: The data to size the model and fit its tables to; without it, a small synthetic city.
        preset: `"default"` or `"paper"`.
        options: Any option of the builder or the task.
    """
    settings = Settings(name, preset, options)
    if not settings.row.is_network:
        raise InputError(
            f"{name!r} is not a neural network, so it has no Keras model. Use fit({name!r}, data)."
        )
    return Job.start(settings, settings.task.sample() if data is None else data, validation=0).build()


def batches(
    name: str, data: Any, *, preset: str = "default", seed: int = 0, **options: Any
) -> "keras.utils.PyDataset":
    """Shuffled `(inputs, targets, weights)` for `build(name, data=data)` with the same options."""
    from keras_st.training.dataset import Dataset

    return Dataset(Job.start(Settings(name, preset, options), data, validation=0, run=Run(seed)).training())


def fit(
    name: str,
    data: Any,
    *,
    preset: str = "default",
    validation: float | Moment | None = None,
    source: Any = None,
    seed: int = 0,
    verbose: int = 1,
    strategy: Any = None,
    checkpoint: FilePath | None = None,
    callbacks: Sequence["keras.callbacks.Callback"] = (),
    **options: Any,
) -> Any:
    """Train a model on `data` and return its predictor.

    Args:
        name: A model in `list_models()`.
        data: A `Demand`, `Visits` or `Routes`, as the model's task takes.
        preset: `"default"`, or `"paper"` for the published settings.
        validation: The share of the data to validate on, or the time at which validation starts.
            By default, the last tenth. It sets the widths of intervals, so with 0 there are none.
        source: Demand in another city, to learn from as well.
        seed: The same seed gives the same result on the same machine.
        verbose: 0 hides the progress bar.
        strategy: `"single"`, `"mirrored"`, `"multi_worker"` or a `tf.distribute.Strategy`.
        checkpoint: A folder in which the fit keeps its state, and from which it resumes.
        callbacks: Further Keras callbacks.
        options: Any option of the builder, the task or the `Recipe`, such as `epochs`.
    """
    run = Run(seed, verbose, strategy, checkpoint, tuple(callbacks))
    return Job.start(Settings(name, preset, options), data, validation, source, run).finish()


def load(path: FilePath) -> Any:
    """The predictor that `predictor.save(path)` wrote."""
    return storage.load(path)
