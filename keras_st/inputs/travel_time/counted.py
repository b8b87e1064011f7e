"""Which traversals a model has counted, so that files may overlap and come in any order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from keras_st.data.routes.ragged import runs, spans, spread
from keras_st.data.routes.routes import Paths
from keras_st.inputs.batches import Arrays

EDGES = ("first_marks", "last_marks")


def uncounted(memory: Arrays, paths: Paths, marks: np.ndarray) -> tuple[Paths, Arrays]:
    """What is new in `paths`, whose traversals have these `marks`, and the record with it added.

    A file may end in the middle of a trip that another holds whole. So each trip is noted by its first
    and its last traversal, with its size, and is known again from either.
    """
    trip, seq = spread(paths.size)
    prints = _fingerprints(paths)
    is_new = ~np.isin(prints, memory["counted"])[trip]
    record = {"counted": np.union1d(memory["counted"], prints)}
    for name, places in zip(EDGES, (paths.start, paths.start + paths.size - 1), strict=True):
        known = memory.get(name, np.zeros((0, 2), np.int64))
        found = pd.Index(known[:, 0]).get_indexer(marks)
        at = np.flatnonzero(found >= 0)
        room = paths.size[trip[at]] - seq[at] if name == EDGES[0] else seq[at] + 1
        sizes = np.minimum(known[found[at], 1], room)
        is_new[spans(at if name == EDGES[0] else at + 1 - sizes, sizes)] = False
        longest = pd.Series(np.r_[known[:, 1], paths.size]).groupby(np.r_[known[:, 0], marks[places]]).max()
        record[name] = np.c_[longest.index, longest]
    items = np.flatnonzero(is_new)
    starts, sizes = runs(np.cumsum(~is_new | (seq == 0))[items])
    pieces = paths.take(trip[items[starts]])
    return replace(pieces, size=sizes, links=paths.links[items], seconds=paths.seconds[items]), record


def _fingerprints(paths: Paths) -> np.ndarray:
    marks = {
        "at": paths.departure,
        "seconds": paths.totals(paths.seconds),
        "links": paths.totals(paths.links),
    }
    return pd.util.hash_pandas_object(pd.DataFrame(marks), index=False).to_numpy().view(np.int64)
