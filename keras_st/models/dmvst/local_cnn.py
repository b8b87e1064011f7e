"""The spatial view: a CNN over each region's neighbourhood."""

from typing import Any, Self

import keras
from keras import layers, ops

from keras_st.data.demand.layout import Layout
from keras_st.layers.base import serializable
from keras_st.layers.raster import FromRaster, ToRaster


@serializable
class PerPatch(keras.layers.Layer):
    """Runs `network`, from an image to a vector, on all of `Patches`' output as one batch."""

    def __init__(self, network: keras.Model, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = network

    def call(self, patches: Any, training: bool | None = None) -> Any:
        vectors = self.network(ops.reshape(patches, (-1, *self.network.input_shape[1:])), training=training)
        return ops.reshape(vectors, (*ops.shape(patches)[:-1], vectors.shape[-1]))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:-1], self.network.output_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {"network": keras.saving.serialize_keras_object(self.network), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"network": keras.saving.deserialize_keras_object(config["network"])})


def map_cnn(maps: Any, layout: Layout, filters: int, depth: int) -> Any:
    images = ToRaster.of(layout)(maps)
    for index in range(1, depth + 1):
        images = layers.Conv2D(filters, 3, padding="same", activation="relu", name=f"spatial_conv_{index}")(
            images
        )
    return FromRaster.of(layout, name="spatial")([images, maps])


def patch_cnn(shape: tuple[int, int, int], filters: int, depth: int) -> keras.Model:
    images = patch = keras.Input(shape)
    for index in range(depth):
        images = layers.Conv2D(filters, 3, padding="same", activation="relu")(images)
        if index < depth - 1:
            images = layers.BatchNormalization(momentum=0.9, synchronized=True)(images)
    return keras.Model(patch, layers.Dense(64, "relu")(layers.Flatten()(images)), name="local_cnn")
