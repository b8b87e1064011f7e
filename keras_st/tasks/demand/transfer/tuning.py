"""Pre-training on the source and fine-tuning on the target, for any neural demand model."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import TypeVar

import numpy as np

from keras_st.backend import keras
from keras_st.layers.base import Table
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.tasks.demand.transfer.source import aligned_source
from keras_st.tasks.job import Job
from keras_st.tasks.network import Network

SpecialJob = TypeVar("SpecialJob", bound=Job)

TUNING_RATE_SHARE = 0.1
TUNING_PATIENCE = 2


def pretrain_then_tune(job: Job) -> Network:
    """Train on `job.source`, then on the target at a tenth of the rate until validation stops improving."""
    if job.previous or job.source is None:
        return train_on(job)
    pretrained = source_job(job).train(stage="pretrain").model
    return tuning_job(job).train(starting_from(pretrained, job), "tune")


def train_on(job: Job) -> Network:
    """A job with nothing to pre-train: one without a source, or a refit, which keeps to the tuning rate."""
    return (job if job.source is None else tuning_job(job)).train()


def source_job(job: Job) -> Job:
    """The job that trains the same network on the source. It validates only in order to stop early."""
    source = aligned_source(job)
    held_out = job.settings.task.split(source, None if job.settings.recipe.patience else 0)
    return replace(job, data=source, held_out=held_out, source=None)


def tuning_job(job: Job) -> Job:
    recipe = job.settings.recipe
    settings = job.settings.changed(
        learning_rate=recipe.learning_rate * TUNING_RATE_SHARE, patience=recipe.patience or TUNING_PATIENCE
    )
    return replace(job, settings=settings)


def recast(job: Job, kind: type[SpecialJob]) -> SpecialJob:
    """The same job as a subclass, which has batches of its own."""
    return kind(**{member.name: getattr(job, member.name) for member in fields(job)})


def starting_from(pretrained: keras.Model, job: Job) -> Callable[[], keras.Model]:
    """Builds the job's network with what `pretrained` knows of any city.

    Fitted tables, such as scales, are the target's own. A `RegionEmbedding`, like any weight whose shape
    follows the city's, starts from the source's mean entry: equal ids in two cities are not one place.
    """

    def build() -> keras.Model:
        model = job.build()
        layers = model._flatten_layers()
        tables = {id(layer.values) for layer in layers if isinstance(layer, Table)}
        regional = {id(layer.embeddings) for layer in layers if isinstance(layer, RegionEmbedding)}
        for old, new in zip(pretrained.weights, model.weights, strict=True):
            axes = (0,) if id(new) in regional else tuple(np.flatnonzero(np.not_equal(old.shape, new.shape)))
            if new.trainable or not (axes or id(new) in tables):
                new.assign(np.broadcast_to(old.numpy().mean(axes, keepdims=True), new.shape))
        return model

    return build
