"""Fitting a Keras model that a user made from a built one."""

from dataclasses import replace
from typing import Any

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.profile import Profile
from keras_st.layers.base import Table
from keras_st.tasks.config import Config, imported
from keras_st.training.warm_start import paired_layers

# These would swap the network for another: one of fewer regions, or one to pre-train.
ONE_NETWORK = {"skip_quiet": False, "masked": 0}


def edited(model: keras.Model, like: Config) -> Config:
    """`like`, with a builder that copies `model` and refits its tables, to keep validation data out."""
    name = like.spec.name
    if not like.spec.is_network:
        raise InputError(
            f"like={name!r} is not a neural network. Name the one that the model was built with."
        )

    def builder(profile: Any, **options: Any) -> keras.Model:
        _check_inputs(model, profile, name)
        copy = keras.models.clone_model(keras.Model(model.input, model.output, name=model.name))
        copy.set_weights(model.get_weights())
        unedited = imported(like.spec.builder)(profile, **options)
        for fresh, own in paired_layers(unedited, copy, by_order=False):
            for fitted, table in zip(_tables(fresh), _tables(own), strict=True):
                if fitted.shape != table.shape:
                    raise _misfit(
                        name, f"its layer {own.name!r} has a table of {table.shape}, not {fitted.shape}"
                    )
                table.assign(fitted)
        copy.compile(loss=model.loss or unedited.loss)
        return copy

    spec = replace(like.spec, builder=builder, trainer="tasks.trainer:Trainer")
    plain = {option: value for option, value in ONE_NETWORK.items() if option in like.options}
    return replace(like, spec=spec, edited=True).changed(**plain)


def _tables(layer: keras.Layer) -> list[keras.Variable]:
    return [part.values for part in layer._flatten_layers() if isinstance(part, Table)]


def _check_inputs(model: keras.Model, profile: Profile, name: str) -> None:
    if getattr(profile, "source", None) is not None:
        raise InputError("An edited model cannot learn from source=. Register a builder for it.")
    shapes = {key: (None, *shape) for key, (shape, _) in profile.input_specs().items()}
    for key, tensor in model.input.items():
        if key not in shapes:
            raise _misfit(
                name, f"it takes {key!r}, which a prediction lacks (build with no source=, or masked=0)"
            )
        if tensor.shape != shapes[key]:
            raise _misfit(name, f"it takes {key!r} as {tensor.shape}, not {shapes[key]}")


def _misfit(name: str, how: str) -> InputError:
    return InputError(
        f"The model is not like {name!r} on this data: {how}. Give fit the data and options that build had. "
        "For a network that grows with new regions or ids, register a builder."
    )
