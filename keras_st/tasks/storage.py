"""The `.kst` file: a zip of `predictor.json`, plain arrays, and each library's own model file."""

import io
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from keras_st import zoo
from keras_st.errors import InputError
from keras_st.files import FilePath, atomic_write
from keras_st.tasks.estimator import State
from keras_st.tasks.predictor import Predictor, from_description

DESCRIPTION = "predictor.json"
MEMORY = "memory/"


def save(predictor: Predictor, path: FilePath) -> None:
    members = predictor.estimator.state() | {MEMORY + name: array for name, array in predictor.memory.items()}
    with atomic_write(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DESCRIPTION, predictor.describe())
        for name, member in members.items():
            if isinstance(member, bytes):
                archive.writestr(name, member)
            else:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, member, allow_pickle=False)


def load(path: FilePath) -> Predictor:
    try:
        with ZipFile(Path(path).expanduser()) as archive:
            predictor = from_description(archive.read(DESCRIPTION))
            state = _members(archive)
        for name in [name for name in state if name.startswith(MEMORY)]:
            predictor.memory[name.removeprefix(MEMORY)] = np.asarray(state.pop(name))
        # A network needs no row, so that a registered one loads without its builder.
        kind = zoo.NETWORK if state.keys() == {"model.keras"} else zoo.find(predictor.card.name).builder
        predictor.estimator = zoo.resolve(kind).restore(state)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Give a file that save() wrote.") from error
    except (
        BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
    ) as error:
        cause = str(error).split("\n")[0][:300]
        raise InputError(
            f"{path} is damaged or is not a saved predictor ({cause}). Save it again."
        ) from error
    return predictor


def _members(archive: ZipFile) -> State:
    state: State = {}
    for name in set(archive.namelist()) - {DESCRIPTION}:
        content = archive.read(name)
        is_array = name.endswith(".npy")
        state[name.removesuffix(".npy")] = (
            np.load(io.BytesIO(content), allow_pickle=False) if is_array else content
        )
    return state
