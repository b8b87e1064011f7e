"""What the export, the server and the client agree on. None of it needs TensorFlow."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")
EXAMPLE = Path("assets.extra", "example_request.json")
BATCHING = Path("batching_params.pbtxt")
# A batching server refuses a request with more rows than this.
MAX_BATCH_ROWS = 256

FileFingerprint = frozenset[tuple[Path, int, int, int]]

log = logging.getLogger("keras_st.serve")


def versions(base: Path) -> dict[int, Path]:
    """A model's numbered folders, newest first."""
    folders = {int(path.name): path for path in base.glob("*") if re.fullmatch("[0-9]+", path.name)}
    return dict(sorted(folders.items(), reverse=True))


def fingerprint(description: str) -> str:
    """What a caller sends to `describe` to say that it already has `description`."""
    return sha256(description.encode()).hexdigest()


def file_fingerprint(paths: Iterable[Path]) -> FileFingerprint:
    """Changes whenever one of these files is written, replaced or deleted."""
    found = set()
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            found.add((path, stat.st_ino, stat.st_size, stat.st_mtime_ns))
    return frozenset(found)


def cause(message: str) -> str:
    """An error from a graph, without the names of nodes around one of our refusals."""
    refusal = re.search(r"assertion failed: \[(.*)\]", message)
    return refusal[1] if refusal else message
