"""Writing files so that a crash never leaves half of one."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from keras_st.errors import InputError

FilePath = str | os.PathLike[str]

DRAFTS = ".writing-"
LOCK = ".lock"
# A writer makes its folder, and only then can lock it.
SECONDS_TO_LOCK = 60


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a path to write a file or folder at, and move it to `path` once that has succeeded.

    A file that is replaced keeps its permissions, and a link still leads to it.
    """
    with _beside(path) as (draft, target):
        yield draft
        if draft.is_file():
            # Otherwise a power cut could keep the new name and lose the content.
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
        draft.replace(target)


def check_writable(path: FilePath) -> None:
    """Find out before a long fit, not after it, that its result cannot be kept."""
    with _beside(path) as (_, target):
        if target.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file.")


@contextmanager
def _beside(path: FilePath) -> Iterator[tuple[Path, Path]]:
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise InputError(f"{path} is a device or a pipe. Give the name of a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        with TemporaryDirectory(prefix=DRAFTS, dir=target.parent) as folder, FileLock(Path(folder, LOCK)):
            yield Path(folder, Path(path).name or "draft"), target
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write {path}: {cause}. What was there is unchanged.") from error


def _remove_abandoned_drafts(parent: Path) -> None:
    """A writer that was killed left its folder, but not its lock."""
    for folder in parent.glob(f"{DRAFTS}*"):
        with suppress(OSError):
            begun = any(path.name != LOCK for path in folder.iterdir())
            if begun or time.time() - folder.stat().st_mtime > SECONDS_TO_LOCK:
                with FileLock(folder / LOCK, timeout=0):
                    shutil.rmtree(folder)
