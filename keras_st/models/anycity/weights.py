"""The shipped weights: a plain array for each variable, under its path."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

import keras
import numpy as np

from keras_st.errors import InputError
from keras_st.files import FilePath, atomic_write

SHIPPED = Path(__file__).with_name("weights.npz")
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error)


def save_weights(model: keras.Model, path: FilePath) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **{weight.path: weight.numpy() for weight in model.weights})


def load_weights(model: keras.Model, path: FilePath) -> None:
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            for weight in model.weights:
                weight.assign(np.asarray_chkfinite(arrays[weight.path]))
    except DAMAGE as error:
        cause = str(error).split("\n")[0][:200]
        raise InputError(
            f"The weights in {path} are damaged or missing ({cause}). Reinstall keras_st."
        ) from error
