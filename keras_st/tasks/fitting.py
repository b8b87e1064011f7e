"""The stages that `fit` and `update` are made of."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from keras_st.tasks.config import Config, ModelSpec, imported
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.job import Job
from keras_st.tasks.predictor import Card, Predictor

if TYPE_CHECKING:
    from keras_st.tasks.trainer import Trainer

# Training on from fitted weights is short and gentle, so that it adds to what they know.
UPDATE_EPOCH_SHARE = 0.2
UPDATE_RATE_SHARE = 0.25


def train(job: Job) -> Predictor:
    """Fit the job's model once, on the data outside validation."""
    config, previous, (start, end) = job.config, job.previous, job.data.period
    spec = config.spec
    if spec.is_network:
        from keras_st.tasks.keras_estimator import KerasEstimator
        from keras_st.training.strategies import find_strategy

        # Workers can only join their cluster before TensorFlow has run anything.
        find_strategy(job.run.strategy)
        estimator: Estimator = KerasEstimator(find_trainer(config).train(job))
    else:
        estimator = imported(spec.builder).fit(job, **config.model_options)

    if previous:
        card = replace(
            previous.card, period=(min(start, previous.card.period[0]), max(end, previous.card.period[1]))
        )
    else:
        asked = (spec.task, spec.name, config.preset, dict(config.given), dict(config.options))
        card = Card(*asked, (start, end), edited=config.edited)
    history, reading = [*card.history, *job.history], card.reading | job.data.reading
    card = replace(card, history=history, reading=reading, interrupted=job.run.interrupted())
    chief = job.run.is_chief and (not previous or previous.chief)
    return config.task.predictor_type(card, job.profile.schema, estimator, job.profile.memory, chief=chief)


def warm_started(job: Job, previous: Predictor, epochs: int | None = None) -> Job:
    """The job that trains on from `previous`, with nothing held out."""
    recipe = job.config.recipe
    if epochs is None:
        epochs = max(round(recipe.epochs * UPDATE_EPOCH_SHARE), min(recipe.epochs, 1))
    job = job.changed(epochs=epochs, learning_rate=recipe.learning_rate * UPDATE_RATE_SHARE)
    return replace(job, validation_mask=np.zeros_like(job.validation_mask), previous=previous, history=[])


def find_trainer(config: Config) -> "Trainer":
    return imported(config.spec.trainer or config.task.trainer)()


def restore(state: State, find_spec: Callable[[], ModelSpec]) -> Estimator:
    """The estimator whose `state` this is. A network needs no spec, so a registered one loads anywhere."""
    if state.keys() != {"model.keras"}:
        return imported(find_spec().builder).restore(state)
    from keras_st.tasks.keras_estimator import KerasEstimator

    return KerasEstimator.restore(state)
