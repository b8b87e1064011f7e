"""Visits in the form of the exported signatures' requests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.clock import to_minutes
from keras_st.data.visits.visits import Visits
from keras_st.inputs.batches import Arrays, batched
from keras_st.inputs.next_place.schema import VisitSchema
from keras_st.inputs.next_place.windows import Windows
from keras_st.tasks.next_place.answers import SERVED_ROWS

# About how many ids one request to a server may hold.
REQUEST_IDS = 200_000


def histories(data: Visits, schema: VisitSchema) -> Iterator[tuple[np.ndarray, np.ndarray, Arrays]]:
    """Batches of users, the rows of their latest visits, and those visits as a request."""
    ends, most = data.bounds[1:], schema.history.max_history
    windows = Windows(np.maximum(data.bounds[:-1], ends - most), ends - 1, ends - 1)
    for chosen, length, _ in windows.in_batches(len(schema.places)):
        rows = windows[chosen].rows(min(length, most))
        request = {
            "user": _text(data.frame["user"], rows[:, 0]),
            "places": _text(data.frame["place"], rows),
            "minutes": to_minutes(data.times[rows]),
            "length": windows[chosen].lengths.astype(np.int32),
        }
        yield chosen, rows, request


def own_places(data: Visits, users: np.ndarray) -> list[list[Any]]:
    """Every place that each of these users has visited."""
    places = data.frame["place"].array
    return [places[data.bounds[user] : data.bounds[user + 1]].unique().tolist() for user in users]


def id_lists(name: str, lists: list[list[Any]]) -> Arrays:
    """A list of ids for each row, as the padded input `name` and its lengths."""
    lengths = np.array([len(ids) for ids in lists], np.int32)
    width = max(lengths.max(), 1)
    padded = np.array([[*map(str, ids), *[""] * (width - len(ids))] for ids in lists])
    return {name: padded, f"{name}_length": lengths}


def in_parts(request: Arrays) -> Iterator[Arrays]:
    """`request` in parts that a server takes. An input with a single row is repeated for all the rows."""
    rows, ids = max(map(len, request.values())), sum(array[0].size for array in request.values())
    for part in batched(np.arange(rows), min(max(REQUEST_IDS // ids, 1), SERVED_ROWS)):
        yield {name: array[part % len(array)] for name, array in request.items()}


def joined(replies: list[Arrays]) -> Arrays:
    """Replies as one. A batching server may have widened some for other callers' rows."""

    def column(name: str) -> np.ndarray:
        shape = np.min([reply[name].shape[1:] for reply in replies], 0).astype(int)
        return np.concatenate([reply[name][:, *map(slice, shape)] for reply in replies])

    return {name: column(name) for name in replies[0]}


def _text(ids: pd.Series, rows: np.ndarray) -> np.ndarray:
    return np.asarray(ids.array.take(rows.ravel())).astype(str).reshape(rows.shape)
