"""The `.kst` file: a zip of `predictor.json`, plain arrays, and each library's own model file."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from keras_st.errors import InputError
from keras_st.files import FilePath, atomic_write
from keras_st.inputs.batches import Arrays
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.formats import upgraded

DESCRIPTION = "predictor.json"
MEMORY = "memory/"
# At the level that `save` compresses with, not even zeros shrink more than 230-fold.
MAX_EXPANSION = 240
MAX_BYTES = 8 * 2**30
# The number of members stands here, counted from the end of a zip.
MEMBER_COUNT = slice(-12, -10)


def save(path: FilePath, description: str, estimator: Estimator, memory: Arrays) -> None:
    with atomic_write(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DESCRIPTION, description)
        members = estimator.state() | {MEMORY + name: array for name, array in memory.items()}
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
        members = _members(Path(path).expanduser())
        fields = json.loads(bytes(members.pop(DESCRIPTION)))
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
    except Exception as error:  # Damage can fail anywhere in zipfile, NumPy, Keras or a booster.
        cause = str(error).split("\n")[0][:300]
        raise InputError(f"{path} is damaged or is not {kind} ({cause}). Save it again.") from error


def _members(path: Path) -> State:
    state: State = {}
    with path.open("rb") as file, ZipFile(file) as archive:
        file.seek(MEMBER_COUNT.start, io.SEEK_END)
        # One wrong length in the directory hides the members after it, and no checksum covers that.
        if int.from_bytes(file.read()[: MEMBER_COUNT.stop], "little") != len(archive.infolist()):
            raise BadZipFile("its directory does not list all of its members")
        limit = min(MAX_EXPANSION * path.stat().st_size, MAX_BYTES)
        _check_size(archive, limit)
        for member in archive.infolist():
            # Without a size, a member that understates its own would be expanded whole.
            content, name = archive.open(member).read(member.file_size + 1), member.filename
            if name.endswith(".keras"):
                _check_size(ZipFile(io.BytesIO(content)), limit)
            is_array = name.endswith(".npy")
            state[name.removesuffix(".npy")] = (
                np.load(io.BytesIO(content), allow_pickle=False) if is_array else content
            )
    return state


def _check_size(archive: ZipFile, limit: int) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > limit:
        raise InputError(
            f"It would expand to {size / 2**20:,.0f} MiB. The limit is {MAX_EXPANSION} times its size, "
            f"and {MAX_BYTES // 2**30} GiB. Give a file as save() wrote it."
        )
