"""What the export, the server and the client agree on. None of it needs TensorFlow."""

import re
from hashlib import sha256
from pathlib import Path

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")
EXAMPLE = Path("assets.extra", "example_request.json")


def versions(base: Path) -> dict[int, Path]:
    """A model's numbered folders, newest first."""
    folders = {int(path.name): path for path in base.glob("*") if re.fullmatch("[0-9]+", path.name)}
    return dict(sorted(folders.items(), reverse=True))


def fingerprint(description: str) -> str:
    """What a caller sends to `describe` to say that it already has `description`."""
    return sha256(description.encode()).hexdigest()


def cause(message: str) -> str:
    """An error from a graph, without the names of nodes around one of our refusals."""
    refusal = re.search(r"assertion failed: \[(.*)\]", message)
    return refusal[1] if refusal else message
