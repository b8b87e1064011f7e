"""What a command may write over."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from keras_st.cli.parser import literal
from keras_st.data.tables.sources import find_files
from keras_st.errors import InputError
from keras_st.files import check_writable

OUTPUTS = ("out", "forecast", "report")
INPUTS = (
    *("saved", "data", "recent", "source", "regions", "weather", "weather_forecast", "events", "groups"),
    *("links", "trips", "network", "requests", "speeds", "origins", "destinations"),
)


def check_outputs(command: str, arguments: dict[str, Any]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace one of the inputs."""
    given = {name: literal(value) for name, value in arguments.get("read", ())} | arguments
    outputs = {name: Path(given[name]).expanduser() for name in OUTPUTS if given.get(name, "-") != "-"}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InputError(f"--{' and --'.join(outputs)} name the same file. Give each its own.")
    inputs = [given.get(name) for name in INPUTS if (command, name) != ("update", "saved")]
    for name, path in outputs.items():
        if path.exists() and any(path.samefile(file) for file in _files(inputs)):
            raise InputError(
                f"--{name} {path} is an input of this command, and would be lost. Choose another."
            )
        if path.suffix == ".kst" and (name != "out" or command not in ("fit", "tune", "update")):
            raise InputError(
                f"--{name} {path} names a saved predictor, and this writes none. Choose another."
            )
        check_writable(path)


def _files(source: Any) -> Iterator[Path]:
    if isinstance(source, list | tuple):
        for each in source:
            yield from _files(each)
    elif isinstance(source, str):
        # A missing input is for its reader to report.
        with suppress(InputError):
            yield from find_files(source)
