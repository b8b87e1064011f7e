"""Writing files so that a crash never leaves half of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from keras_st.errors import InputError

FilePath = str | PathLike[str]


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a path to write a file or folder at, and move it to `path` once that has succeeded."""
    target = Path(path).expanduser()
    with _beside(target) as draft:
        yield draft
        draft.replace(target)


def check_writable(path: FilePath) -> None:
    """Find out before a long fit, not after it, that its result cannot be kept."""
    target = Path(path).expanduser()
    with _beside(target):
        if target.is_dir():
            raise InputError(f"{target} is a folder. Give the name of a file.")


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            yield Path(folder, target.name)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}. Choose another path.") from error
