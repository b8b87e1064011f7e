"""Rows of unequal length, kept end to end in one array."""

import numpy as np


def starts_of(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def spread(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item, its row and its place in that row."""
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return rows, np.arange(len(rows)) - starts_of(sizes)[rows]


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges from each start, end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - starts_of(sizes), sizes)


def padded(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray, width: int) -> np.ndarray:
    """`[rows, width]`, with zeros after each row's end."""
    table = np.zeros((len(sizes), width), values.dtype)
    table[np.arange(width) < sizes[:, None]] = values[spans(starts, sizes)]
    return table


def runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and size of each run of equal keys."""
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
    return starts, np.diff(starts, append=len(keys))
