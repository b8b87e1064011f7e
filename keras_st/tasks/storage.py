"""The `.kst` file: a zip of `predictor.json`, plain arrays, and each library's own model file."""

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from keras_st.errors import InputError
from keras_st.files import FilePath, atomic_write
from keras_st.inputs.batches import Arrays
from keras_st.tasks.estimator import State
from keras_st.tasks.formats import upgraded

DESCRIPTION = "predictor.json"
MEMORY = "memory/"
DAMAGE = (BadZipFile, zlib.error, OSError, EOFError, LookupError, TypeError, ValueError, AttributeError)


def save(path: FilePath, description: str, state: State, memory: Arrays) -> None:
    members = state | {MEMORY + name: array for name, array in memory.items()}
    with atomic_write(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DESCRIPTION, description)
        for name, member in members.items():
            if isinstance(member, bytes):
                archive.writestr(name, member)
            else:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, member, allow_pickle=False)


@contextmanager
def opened(path: FilePath) -> Iterator[tuple[str, State, Arrays]]:
    """What `save` was given, in the current format. A failure to make sense of it blames the file."""
    with readable(path, "a saved predictor"):
        with ZipFile(Path(path).expanduser()) as archive:
            fields, members = json.loads(archive.read(DESCRIPTION)), _members(archive)
        description = json.dumps(upgraded(fields, members))
        remembered = [name for name in members if name.startswith(MEMORY)]
        memory = {name.removeprefix(MEMORY): np.asarray(members.pop(name)) for name in remembered}
        yield description, members, memory


@contextmanager
def readable(path: FilePath, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file of that `kind` into an error that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Give a file that save() wrote.") from error
    except DAMAGE as error:
        cause = str(error).split("\n")[0][:300]
        raise InputError(f"{path} is damaged or is not {kind} ({cause}). Save it again.") from error


def _members(archive: ZipFile) -> State:
    state: State = {}
    for name in set(archive.namelist()) - {DESCRIPTION}:
        content = archive.read(name)
        is_array = name.endswith(".npy")
        state[name.removesuffix(".npy")] = (
            np.load(io.BytesIO(content), allow_pickle=False) if is_array else content
        )
    return state
