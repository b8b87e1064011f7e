"""Fit, build and load models by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from keras_st import zoo
from keras_st.data.clock import Moment
from keras_st.data.demand.demand import Demand
from keras_st.data.routes.routes import Routes
from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError
from keras_st.files import FilePath
from keras_st.tasks import storage
from keras_st.tasks.config import Config
from keras_st.tasks.fitting import find_trainer, restore, train, warm_started
from keras_st.tasks.job import Job
from keras_st.tasks.predictor import Predictor, from_description
from keras_st.tasks.task import check_data
from keras_st.training.run import Run

if TYPE_CHECKING:
    import keras

    from keras_st.tasks.demand.predictor import DemandPredictor
    from keras_st.tasks.next_place.predictor import NextPlacePredictor
    from keras_st.tasks.travel_time.predictor import TravelTimePredictor

Data = Demand | Visits | Routes


@overload
def fit(name: "str | keras.Model", data: Demand, **options: Any) -> "DemandPredictor": ...
@overload
def fit(name: "str | keras.Model", data: Visits, **options: Any) -> "NextPlacePredictor": ...
@overload
def fit(name: "str | keras.Model", data: Routes, **options: Any) -> "TravelTimePredictor": ...
def fit(
    name: "str | keras.Model",
    data: Data,
    *,
    like: str | None = None,
    preset: str = "default",
    validation: float | Moment | None = None,
    source: Demand | None = None,
    seed: int = 0,
    verbose: int = 1,
    strategy: Any = None,
    checkpoint: FilePath | None = None,
    callbacks: Sequence["keras.callbacks.Callback"] = (),
    **options: Any,
) -> Predictor:
    """Train a model on `data` and return its predictor.

    Args:
        name: A model in `list_models()`; or a Keras model that you made from what `build` gave.
        data: A `Demand`, `Visits` or `Routes`, as the model's task takes.
        like: For a Keras model, the name that it was built with. Give `build`'s options too. A copy
            is trained from the model's present weights, with its tables fitted anew.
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

    Example:
        >>> demand = kst.datasets.sample_demand(days=9, shape=(2, 2))
        >>> kst.fit("ha", demand).predict(demand, horizon=2).shape
        (8, 4)
    """
    config = _resolve(name, like, preset, options)
    run = Run(verbose, strategy, checkpoint, tuple(callbacks))
    job = Job.split(config, data, validation, source=source, seed=seed, run=run)
    with run.interruptible():
        if not job.validation_mask.any():
            return train(job)
        predictor = _calibrated(job)
        refit_epochs = round(config.recipe.refit * config.recipe.epochs)
        if refit_epochs and not run.interrupted():
            predictor = train(warm_started(job, predictor, refit_epochs))
    return predictor


def update(predictor: Predictor, data: Data, epochs: int | None, seed: int, verbose: int) -> Predictor:
    """`Predictor.update`, with the options that the predictor was fitted with."""
    card = predictor.card
    model, like = (predictor.model, card.name) if card.edited else (card.name, None)
    config = _resolve(model, like, card.preset, card.options).changed(**card.resolved)
    check_data(data, config.task.data_type)
    whole, held_out = config.task.update_data(predictor, data)
    job = warm_started(Job(config, whole, held_out, seed=seed, run=Run(verbose)), predictor, epochs)
    if not held_out.any():
        return train(job)
    # A third of a network's epochs is enough to show the errors that it will make. Trees need every round.
    trial = job.changed(epochs=-(-job.config.recipe.epochs // 3)) if config.spec.is_network else job
    calibrated = _calibrated(replace(trial, validation_mask=held_out, history=[], run=Run(0)))
    updated = train(job)
    updated.card = replace(updated.card, calibration=calibrated.card.calibration or card.calibration)
    return updated


def build(
    name: str,
    *,
    data: Data | None = None,
    source: Demand | None = None,
    preset: str = "default",
    **options: Any,
) -> "keras.Model":
    """A compiled, untrained functional model.

    Args:
        name: A network in `list_models()`.
        data: The data to size the model and fit its tables to; without it, a small synthetic city.
        source: For `stdaan`, another city. The model then has both halves, and MMD among its losses.
        preset: `"default"` or `"paper"`.
        options: Any option of the builder or the task.

    Example:
        >>> kst.build("dmvst", semantic=False, cell="gru").get_layer("temporal").cell.units
        32
    """
    config = zoo.find(name).resolve(preset, options)
    if not config.spec.is_network:
        raise InputError(
            f"{name!r} is not a neural network, so it has no Keras model. Use fit({name!r}, data)."
        )
    job = _plain_job(config, config.task.sample() if data is None else data, source)
    return find_trainer(config).build(job)


def batches(
    name: str,
    data: Data,
    *,
    like: Data | None = None,
    source: Demand | None = None,
    preset: str = "default",
    seed: int = 0,
    **options: Any,
) -> "keras.utils.PyDataset":
    """`(inputs, targets, weights)` for the model that `build` makes of the same data and options.

    Args:
        name: A model in `list_models()`.
        data: The data to cut them from.
        like: The data that the model was built on, if that is not `data`. The batches then hold every
            target of `data` from its end on, on its tables and ids, to validate or evaluate with.
        source, preset, options: As given to `build`.
        seed: Shuffles them.

    Example:
        >>> demand = kst.datasets.sample_demand(days=9, shape=(2, 2))
        >>> inputs, targets, weights = kst.batches("dmvst", demand, like=demand.until("2024-03-12"))[0]
        >>> targets.shape  # batch, run, region, channel
        (4, 4, 4, 1)
    """
    from keras_st.training.dataset import Dataset

    config = zoo.find(name).resolve(preset, options)
    job = _plain_job(config, data if like is None else like, source, seed)
    trainer, fingerprint = find_trainer(config), job.profile.fingerprint
    if like is None:
        return Dataset(trainer.batches(job, training=True), fingerprint=fingerprint)
    check_data(data, config.task.data_type)
    if not (later := trainer.batches(job.extended_to(data), training=False)):
        raise InputError(
            f"data has no target after like= ends, at {like.period[1]}. Give the later data too."
        )
    return Dataset(later, fingerprint=fingerprint)


def load(path: FilePath) -> Predictor:
    """The predictor that `predictor.save(path)` wrote."""
    with storage.opened(path) as (description, state, memory):
        predictor = from_description(description)
        if any(name.endswith(".keras") for name in state):
            zoo.register_keras_objects()
        predictor.estimator, predictor.memory = restore(state, lambda: zoo.find(predictor.card.name)), memory
    return predictor


def load_model(path: FilePath, **options: Any) -> "keras.Model":
    """The model that `model.save(path)` wrote, compiled as it was. `options` are Keras's own."""
    from keras_st.backend import keras

    zoo.register_keras_objects()
    with storage.readable(path, "a Keras model"):
        Path(path).expanduser().stat()
        return keras.saving.load_model(Path(path).expanduser(), **options)


def _calibrated(job: Job) -> Predictor:
    """Train outside validation, and measure the errors inside it."""
    predictor = train(job)
    predictor.card = replace(predictor.card, calibration=predictor.calibrate(job))
    return predictor


def _resolve(model: "str | keras.Model", like: str | None, preset: str, options: dict[str, Any]) -> Config:
    if isinstance(model, str) and like is None:
        return zoo.find(model).resolve(preset, options)
    if like is None or not isinstance(getattr(model, "input", None), dict):
        raise InputError(
            "Give a model's name alone, or a Keras model on the inputs of a built one together with "
            "that one's name, such as like='dmvst'."
        )
    from keras_st.tasks.edited import edited

    return edited(model, zoo.find(like).resolve(preset, options))


def _plain_job(config: Config, data: Data, source: Demand | None, seed: int = 0) -> Job:
    """The job behind `build` and `batches`, which have one stage and hold nothing out."""
    if source is not None and not find_trainer(config).is_joint:
        raise InputError(f"{config.spec.name!r} has no network of two cities. Give source= to fit instead.")
    return Job.split(config, data, 0, source=source, seed=seed)
