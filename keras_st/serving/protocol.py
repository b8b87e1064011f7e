"""TF Serving's JSON for predict requests and replies, in row and in columnar form."""

import base64
import json
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import orjson

from keras_st.errors import require, some
from keras_st.inputs.batches import Arrays

jiter = require("jiter", "serve")

# The JSON values that each kind of NumPy type takes. A dict is {"b64": ...}.
ACCEPTED: dict[str, tuple[set[type], str]] = {
    "f": ({int, float}, "numbers"),
    "i": ({int}, "whole numbers with no decimal point"),
    "u": ({int}, "whole numbers with no decimal point"),
    "b": ({bool}, "true or false"),
    "O": ({str, dict}, "strings"),
}


class HTTPError(Exception):
    """An error reply: its message and HTTP status."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Request:
    """A parsed predict request, whose `values` are its `instances` if `by_row` and otherwise its `inputs`."""

    signature: str
    by_row: bool
    values: Any

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            fields = jiter.from_json(body)
        except ValueError as error:
            raise HTTPError(f"JSON Parse error: {error}") from error
        if not isinstance(fields, dict) or ("instances" in fields) == ("inputs" in fields):
            raise HTTPError("The request must be a JSON object with either 'instances' or 'inputs'.")
        if not isinstance(signature := fields.get("signature_name", ""), str):
            raise HTTPError("'signature_name' must be a string.")
        by_row = "instances" in fields
        return cls(signature or "serving_default", by_row, fields["instances" if by_row else "inputs"])

    def tensors(self, dtypes: dict[str, np.dtype]) -> Arrays:
        columns = self._stacked(dtypes) if self.by_row else _named(self.values, dtypes)
        if missing := [name for name in dtypes if name not in columns]:
            raise HTTPError(f"Missing named input: {some(missing)} in 'inputs' object.")
        return {name: _tensor(name, columns[name], dtype) for name, dtype in dtypes.items()}

    def reply(self, outputs: Arrays) -> bytes:
        if self.by_row:
            rows = {len(array) if array.ndim else None for array in outputs.values()}
            if len(rows) != 1 or None in rows:
                raise HTTPError(
                    "The outputs share no batch axis, so 'instances' cannot be answered. Use 'inputs'."
                )
        if len(outputs) == 1:
            reply = _plain(*next(iter(outputs.items())))
        elif self.by_row:
            reply = [
                {name: _plain(name, array[row, ...]) for name, array in outputs.items()}
                for row in range(len(next(iter(outputs.values()))))
            ]
        else:
            reply = {name: _plain(name, array) for name, array in outputs.items()}
        return encode({"predictions" if self.by_row else "outputs": reply})

    def _stacked(self, dtypes: dict[str, np.dtype]) -> dict[str, list[Any]]:
        if not isinstance(self.values, list) or not self.values:
            raise HTTPError("'instances' must be a list of at least one item.")
        items = [_named(item, dtypes) for item in self.values]
        for index, item in enumerate(items):
            if item.keys() != dtypes.keys():
                raise HTTPError(
                    f"Instance {index} has the inputs {some(item, 20)}, but must have {some(dtypes, 20)}."
                )
        return {name: [item[name] for item in items] for name in dtypes}


def encode(fields: dict[str, Any]) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def _named(value: Any, dtypes: dict[str, np.dtype]) -> dict[str, Any]:
    if isinstance(value, dict) and value.keys() != {"b64"}:
        return value
    if len(dtypes) != 1:
        raise HTTPError(
            f"The signature takes an object with the inputs {some(dtypes, 20)}, not a bare value."
        )
    return dict.fromkeys(dtypes, value)


def _tensor(name: str, value: Any, dtype: np.dtype) -> np.ndarray:
    """Flattens a level at a time, which is faster than NumPy's own reading of nested lists, and strict."""
    if dtype.kind not in ACCEPTED:
        raise HTTPError(f"{name} has the type {dtype}, which JSON cannot carry.")
    accepted, wanted = ACCEPTED[dtype.kind]
    shape, level = [], [value]
    while list in (types := set(map(type, level))):
        if len(types) > 1 or len(sizes := set(map(len, level))) > 1:
            raise HTTPError(f"{name} is ragged: its lists differ in length or depth. Pad them alike.")
        shape.append(sizes.pop())
        level = list(chain.from_iterable(level))
    if not types <= accepted:
        found = next(item for item in level if type(item) not in accepted)
        raise HTTPError(f"{name} holds {json.dumps(found)[:50]}, but takes {wanted}.")
    try:
        with np.errstate(over="ignore"):
            return np.fromiter(map(_text, level) if dict in types else level, dtype, len(level)).reshape(
                shape
            )
    except (OverflowError, ValueError, TypeError) as error:
        raise HTTPError(f"{name} cannot be read: {error}.") from error


def _text(value: str | dict[str, Any]) -> str | bytes:
    if isinstance(value, str):
        return value
    if value.keys() != {"b64"}:
        raise ValueError('an object in place of a string must be {"b64": "..."}')
    return base64.b64decode(value["b64"], validate=True)


def _plain(name: str, array: np.ndarray) -> Any:
    """An output in the form that `encode` takes."""
    if array.dtype.kind == "O":
        as_bytes = name.endswith("_bytes")
        texts = [
            {"b64": base64.b64encode(item).decode()} if as_bytes else item.decode(errors="replace")
            for item in array.flat
        ]
        return np.array(texts, object).reshape(array.shape).tolist()
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        # The protocol writes NaN and Infinity bare, where orjson would write null.
        return orjson.Fragment(json.dumps(array.tolist()))
    return array if array.ndim else array[()]
