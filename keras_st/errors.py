"""The error and the warning that users see, and the checks that raise them."""

import math
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """Input that cannot be used. The message names what was found and the mend."""


class DataWarning(UserWarning):
    """Something about the data that may change how a result should be read."""


_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def warn(message: str) -> None:
    if (notes := _notes.get()) is None:
        warnings.warn(message, DataWarning, stacklevel=3)
    else:
        notes.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """This thread's warnings about data, as a list. `warnings.catch_warnings` would take every thread's."""
    token = _notes.set(notes := list[str]())
    try:
        yield notes
    finally:
        _notes.reset(token)


def check_choice(what: str, value: object, choices: Collection[object]) -> None:
    """Refuse a `value` outside `choices`, and suggest the nearest."""
    if any(value == choice for choice in choices):
        return
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(value).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def check_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= int(str(value)) <= (most or float("inf"))):
        span = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")


def check_counts(**values: object) -> None:
    """Refuse any of these sizes that is not a whole number from 1 up."""
    for name, value in values.items():
        check_count(name, value)


def check_widths(name: str, widths: object, least: int = 0) -> None:
    """Refuse anything but a list of at least `least` layer widths."""
    if not isinstance(widths, list | tuple) or len(widths) < least:
        raise InputError(f"{name} must list the width of each layer, such as (8, 8), not {widths!r}.")
    for width in widths:
        check_count(f"Each of {name}", width)


def check_number(name: str, value: object, most: float = math.inf) -> None:
    """Refuse anything but a finite number from 0 to `most`."""
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most):
        span = f"from 0 to {most:g}" if math.isfinite(most) else "from 0 up"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few `values`, for a message."""
    names = [str(value) for value in values]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or name the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which comes with the {extra!r} extra. "
            f'In a keras_st checkout, run: pip install ".[{extra}]"'
        ) from error
