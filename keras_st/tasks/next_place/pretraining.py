"""Fitting a next-place network on top of CTLE's encoder."""

import inspect
from dataclasses import replace
from typing import Any

from keras_st.backend import keras
from keras_st.layers.visit_encoder import VisitEncoder
from keras_st.models.ctle import ctle
from keras_st.tasks.job import Job
from keras_st.tasks.network import Network
from keras_st.tasks.settings import Settings
from keras_st.training.carry import carry_weights


def train(job: Job) -> Network:
    """Pre-train the encoder, if the network has one, then train the network.

    An update does both again, unless the encoder was fine-tuned: then it learns with the network.
    """
    settings, options = job.settings, job.settings.model_options
    if settings.builder is not ctle and options.get("embedding") != "ctle":
        return job.train()
    head = replace(job, settings=settings.changed(masked=0))
    epochs = round(settings.task_options.pretrain * settings.recipe.epochs)
    masking = _pretraining(settings)
    fine_tuned = job.previous and encoder_of(job.previous.model).trainable
    if fine_tuned or not epochs or not masking.task_options.masked:
        return head.train()
    first = replace(job, settings=masking.changed(epochs=epochs))

    def make_pretraining_model() -> keras.Model:
        model = ctle(first.profile, **first.settings.model_options)
        if job.previous:
            carry_weights(encoder_of(job.previous.model), encoder_of(model))
        return model

    pretrained = first.train(make_pretraining_model, "pre-train again" if job.previous else "pre-train")

    def make_model() -> keras.Model:
        model = head.build()
        encoder = encoder_of(pretrained.model)
        encoder_of(model).set_weights(encoder.get_weights())
        if settings.builder is not ctle and not job.previous:
            table = encoder.table.numpy()
            model.get_layer("place_table").set_weights([table / table.std()])
        return model

    return head.train(make_model)


def encoder_of(model: keras.Model) -> Any:
    """The model's `VisitEncoder`, or None."""
    parts = (getattr(layer, "encoder", layer) for layer in model.layers)
    return next((part for part in parts if isinstance(part, VisitEncoder)), None)


def _pretraining(settings: Settings) -> Settings:
    """CTLE's own settings; or, under another predictor, its defaults with the options that the two share."""
    if settings.builder is ctle:
        return settings
    shared = {*inspect.signature(ctle).parameters, "epoch_targets", "sampled_places", "sessions"} - {
        "dropout"
    }
    return Settings(
        "ctle", options={name: value for name, value in settings.options.items() if name in shared}
    )
