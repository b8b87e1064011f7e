"""JSON and JSON Lines as a table: one row for each record, one column for each nested field."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from keras_st.errors import InputError

OPENING = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')


def is_json(text: str) -> bool:
    return bool(OPENING.match(text))


def write_records(text: TextIO, target: Path, label: str) -> tuple[list[str], list[list[str]]]:
    """Write the records as CSV. Returns its columns, and the names and values that stand beside the records.

    A nested field is called "start.lat".
    """
    columns: dict[str, int] = {}
    records, document = _records(text, label)
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for record in records:
            fields = dict(_fields(record, ""))
            for name in fields:
                columns.setdefault(name, len(columns))
            writer.writerow(map(fields.get, columns))
    if not columns:
        raise InputError(f"{label} is JSON, but holds no list of records.")
    beside = document.items() if isinstance(document, dict) else []
    return list(columns), [[name, str(value)] for name, value in beside if isinstance(value, str | int)]


def shorter_names(header: list[str]) -> list[list[str]]:
    """The names without their outermost field, then without the next, and so on."""
    paths = [name.split(".") for name in header]
    return [[".".join(path[depth:]) for path in paths] for depth in range(1, max(map(len, paths)))]


def _records(text: TextIO, label: str) -> tuple[Iterable[Any], Any]:
    """The records, and the document around them if there is one."""
    lines = filter(str.strip, text)
    first, second = next(lines), next(lines, "")
    try:
        document = _parsed(first, label)
    except InputError:  # One document over many lines.
        document, second = _parsed(first + second + text.read(), label), ""
    if second:
        return (_parsed(line, label) for line in chain([first, second], lines)), None
    return _largest_table(document) or ([document] if isinstance(document, dict) else []), document


def _parsed(text: str, label: str) -> Any:
    try:
        return json.loads(text)  # Unlike orjson, it takes the NaN that Python programs write.
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 40) : error.pos + 20].strip()
        raise InputError(f"{label} is JSON, but cut short or damaged at {near!r}: {error.msg}.") from error


def _largest_table(node: Any) -> list[Any]:
    """The longest run of records in a document, whether it is stored by row or by column."""
    if isinstance(node, list):
        return node if node and isinstance(node[0], dict) else []
    if not isinstance(node, dict) or not node.keys() - {"schema"}:
        return []
    values = [value for key, value in node.items() if key != "schema"]
    if isinstance(node.get("columns"), list) and isinstance(node.get("data"), list):
        return [dict(zip(node["columns"], row, strict=True)) for row in node["data"]]
    if inner := max(map(_largest_table, values), key=len):
        return inner
    # pandas keys each column's values by their row.
    if all(isinstance(value, dict) and value and next(iter(value))[:1].isdigit() for value in values):
        return [{name: column.get(row) for name, column in node.items()} for row in values[0]]
    if len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(node, row, strict=True)) for row in zip(*values, strict=True)]
    return []


def _fields(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, json.dumps(value) if isinstance(value, list) else value
        return
    for key, inner in value.items():
        # MongoDB wraps values, as {"$date": ...}.
        path = name if key.startswith("$") else f"{name}.{key}" if name else key
        if isinstance(inner, dict | list):
            yield from _fields(inner, path)
        elif inner is not None:
            yield path, inner
