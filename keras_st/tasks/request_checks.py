"""Refusing bad requests inside the graph, since TF Serving checks nothing but types.

Each check returns a tensor. Go on with that one, so that nothing is computed before it is checked.
`export` applies `conforming` to every request by itself.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

# A minute in the year 2210. Today's time in seconds is far above it.
LAST_MINUTE = 240 * 366 * 24 * 60


def refuse(tensor: Any, bad: Any, message: str, *values: Any) -> Any:
    """`tensor`, unless any of `bad` is true: then the request fails with `message`.

    Each `{}` in the message shows one of `values`. One with the shape of `bad` is shown where that is
    first true. The message is built only on failure.
    """

    def fail() -> Any:
        texts = message.split("{}")
        parts = [part for pair in zip(texts, (_shown(v, bad) for v in values), strict=False) for part in pair]
        with tf.control_dependencies(
            [tf.raw_ops.Assert(condition=False, data=[tf.strings.join([*parts, texts[-1]])])]
        ):
            return tf.identity(tensor)

    # Waiting for `tensor` makes a chain of checks report its first fault.
    with tf.control_dependencies([tensor]):
        failed = tf.reduce_any(bad)
    return tf.cond(failed, fail, lambda: tensor)


def within(name: str, tensor: Any, least: Any = 0, most: Any = None) -> Any:
    """`tensor`, whose values must lie from `least` to `most`; by default, they must not be negative."""
    if most is None:
        return refuse(tensor, tensor < least, f"{name} holds {{}}, but must be at least {least}.", tensor)
    bad = (tensor < least) | (tensor > most)
    return refuse(tensor, bad, f"{name} holds {{}}, but must be from {least} to {most}.", tensor)


def minutes(name: str, tensor: Any) -> Any:
    """`tensor`, whose values must be times in minutes."""
    message = f"{name} holds {{}}, but must be minutes since 1970 on the local clock, not seconds."
    return refuse(tensor, (tensor > LAST_MINUTE) | (tensor < -LAST_MINUTE), message, tensor)


def length_mask(request: dict[str, Any], length: str, *padded: str, least: int = 1) -> Any:
    """Which of `[batch, position]` are not padding, by the input named `length`.

    The inputs named in `padded` must be equally wide, and no length may exceed that width.
    """
    lengths, width = request[length], tf.shape(request[padded[0]])[1]
    for name in padded[1:]:
        other = tf.shape(request[name])[1]
        message = f"{name} has {{}} positions, but {padded[0]} has {{}}. Pad them alike."
        lengths = refuse(lengths, other != width, message, other, width)
    bad = (lengths < least) | (lengths > tf.cast(width, lengths.dtype))
    message = f"{length} holds {{}}, but must be from {least} to {{}}, the width of {padded[0]}."
    return tf.sequence_mask(refuse(lengths, bad, message, lengths, width), width)


class Vocabulary(tf.Module):
    """The caller's ids, as text, and their int32 indices from `first` on. List it in `Endpoint.resources`."""

    def __init__(self, ids: Iterable[Any], first: int = 0) -> None:
        super().__init__()
        self.first = first
        self.texts = tf.constant([str(one) for one in ids], tf.string)
        indices = np.arange(first, first + len(self.texts), dtype=np.int32)
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(self.texts, indices), -1)

    def find(self, ids: Any, unknown: int) -> Any:
        """The index of each id, or `unknown`."""
        indices = self.table.lookup(ids)
        return tf.where(indices < 0, unknown, indices)

    def require(self, name: str, ids: Any, mask: Any = True) -> Any:
        """The index of each id, which must be known wherever `mask` is true. Elsewhere it is 0."""
        indices = tf.where(mask, self.table.lookup(ids), 0)
        return refuse(indices, indices < 0, f"{name} holds the id {{}}, which the model does not know.", ids)

    def ids(self, indices: Any) -> Any:
        """The id at each index; empty for an index below `first`."""
        found = tf.gather(self.texts, tf.maximum(indices - self.first, 0))
        return tf.where(indices < self.first, "", found)


def conforming(request: dict[str, Any], specs: dict[str, Any]) -> dict[str, Any]:
    """`request`, whose inputs must have their specs' shapes, one batch size, and only finite numbers."""
    # The raw ops read the shape that came, where `tf.shape` might trust the declared one.
    shapes = {name: tf.raw_ops.Shape(input=request[name]) for name in specs}
    lead = next(iter(specs))
    batch = tf.reduce_sum(shapes[lead][:1])
    batch = refuse(batch, batch == 0, f"{lead} has no rows. Send a batch of at least one.")
    checked = {}
    for name, spec in specs.items():
        shape, tensor, rank = shapes[name], request[name], spec.shape.rank
        wanted = np.array([-1 if size is None else size for size in spec.shape], np.int32)
        sizes = tf.concat([shape, [0] * rank], 0)[:rank]
        wrong = (tf.raw_ops.Rank(input=tensor) != rank) | tf.reduce_any((sizes != wanted) & (wanted >= 0))
        declared = " ".join(["batch", *("any" if size < 0 else str(size) for size in wanted[1:])])
        tensor = refuse(tensor, wrong, f"{name} has shape {{}}, but must have [{declared}].", shape)
        if name != lead:
            message = f"{name} has {{}} rows, but {lead} has {{}}."
            tensor = refuse(tensor, sizes[0] != batch, message, sizes[0], batch)
        if spec.dtype.is_floating:
            message = f"{name} holds {{}}, but must be finite."
            tensor = refuse(tensor, ~tf.math.is_finite(tensor), message, tensor)
        checked[name] = tensor
    with tf.control_dependencies([batch, *checked.values()]):
        return {name: tf.identity(tensor) for name, tensor in checked.items()}


def _shown(value: Any, bad: Any) -> Any:
    if bad.shape.rank and value.shape.rank == bad.shape.rank:
        value = tf.reshape(value, [-1])[tf.argmax(tf.cast(tf.reshape(bad, [-1]), tf.int32))]
    return value if value.dtype == tf.string else tf.strings.format("{}", value, summarize=8)
