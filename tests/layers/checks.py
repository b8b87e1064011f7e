from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from keras_st.backend import keras


def assert_round_trips(layer, *arguments):
    """`layer` answers these arrays, or lists or dicts of them, alike after `.keras` in safe mode."""
    arguments = list(arguments)
    inputs = keras.tree.map_structure(
        lambda array: keras.Input(array.shape[1:], dtype=array.dtype.name), arguments
    )
    model = keras.Model(keras.tree.flatten(inputs), keras.tree.flatten(layer(*inputs)))
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "layer.keras"))
        loaded = keras.saving.load_model(path, safe_mode=True)
    before, after = (keras.tree.flatten(each(keras.tree.flatten(arguments))) for each in (model, loaded))
    for expected, found in zip(before, after, strict=True):
        np.testing.assert_array_equal(found, expected)
