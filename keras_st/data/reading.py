"""The options that data was read with, which `like=` applies to the next file."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

Reader = TypeVar("Reader", bound=Callable[..., Any])


class Remembered(str):
    """The column that played a role before. In a file without it, the role is found as usual."""


def remembered(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {role: Remembered(name) if isinstance(name, str) else name for role, name in columns.items()}


def remembers(*names: str) -> Callable[[Reader], Reader]:
    """Have a reader note these keywords in its result's `reading`, and default to those that `like=` noted.

    Data hands its `reading` to the predictor that is fitted on it. `columns` are merged role by role.
    """

    def decorate(reader: Reader) -> Reader:
        @wraps(reader)
        def read(*arguments: Any, **given: Any) -> Any:
            noted = getattr(given.get("like"), "reading", {})
            options = {name: noted[name] for name in names if name in noted}
            options |= {
                name: value for name, value in given.items() if value is not None or name not in names
            }
            if noted.get("columns") and isinstance(given.get("columns"), Mapping | None):
                options["columns"] = remembered(noted["columns"]) | dict(given.get("columns") or {})
            data = reader(*arguments, **options)
            kept = json.dumps({name: options[name] for name in names if name in options}, default=_plain)
            return replace(data, reading=json.loads(kept) | data.reading)

        return cast(Reader, read)

    return decorate


def _plain(value: Any) -> Any:
    """NumPy's values as numbers, and times and durations as the text that reads back as them."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
