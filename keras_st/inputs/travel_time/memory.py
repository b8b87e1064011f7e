"""The tables and sums that a travel-time model keeps of its training trips, and an update adds to."""

import numpy as np
import pandas as pd
from scipy import sparse

from keras_st.data.clock import HOUR_SLOTS
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import MIN_SECONDS, SLOT_MINUTES, Paths
from keras_st.data.routes.usual import ALL_DAY, Usual, tallied
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time import attributes, graph
from keras_st.inputs.travel_time.schema import RouteOptions

MIN_TURNS = 5
TURNS_PER_LINK = 4


def remembered(
    known: Arrays | None, roads: Roads, codes: np.ndarray, size: int, training: Paths, options: RouteOptions
) -> Arrays:
    """What is `known`, with the `training` trips added.

    The result has tables of `size` rows by link code (`metres`, `nodes`, `shapes`, `attributes`, `graph`
    and those of `Usual`), and the sums and scales behind them. `codes` are those of the links in `roads`.
    """
    memory = dict(known or _first_memory(roads, training))
    memory |= _static(memory, roads, codes, size)
    # An update may bring trips that were counted before.
    marks = _fingerprints(training)
    new = training.take(np.flatnonzero(~np.isin(marks, memory["counted"])))
    memory["counted"] = np.union1d(memory["counted"], marks)
    memory |= _usual(memory, new)
    memory |= _turns(memory, new)
    return memory | _graph(memory, training, new, options)


def usual_of(memory: Arrays) -> Usual:
    return Usual(memory["prior"], memory["rows"], memory["tally"])


def _first_memory(roads: Roads, paths: Paths) -> Arrays:
    """The scales that the weights will depend on, and empty sums. Codes are still those of `roads`."""
    total = paths.seconds.sum()
    no_keys = np.zeros(0, np.int64)
    return {
        "typical": total
        / np.array([len(paths.links), len(paths), roads.metres[paths.links].sum(dtype=float)]),
        "scale": attributes.scaling(attributes.measures(roads)),
        "classes": attributes.common_classes(roads),
        "rows": np.zeros(1, np.int32),
        "tally": np.zeros((1, HOUR_SLOTS + 1, 2), np.float32),
        **dict.fromkeys(
            ["counted", "turns", "turn_keys", "turn_counts", "pair_keys", "pair_scores"], no_keys
        ),
    }


def _static(memory: Arrays, roads: Roads, codes: np.ndarray, size: int) -> Arrays:
    """The tables by link code, grown to `size`, with the rows of the links in `roads` renewed."""
    shapes = attributes.shapes(roads)
    values = {
        "metres": roads.metres[1:],
        "shapes": shapes,
        "attributes": attributes.attributes(roads, memory["scale"], memory["classes"], shapes),
    }
    if roads.nodes is not None:
        values["nodes"] = roads.nodes[1:]
    elif "nodes" in memory:
        raise InputError("The model was fitted with the links' nodes. Read these routes with links= too.")
    tables = {"rows": np.pad(memory["rows"], (0, size - len(memory["rows"])))}
    for name, rows in values.items():
        table = tables[name] = np.zeros((size, *rows.shape[1:]), rows.dtype)
        if name in memory:
            table[: len(memory[name])] = memory[name]
        table[codes] = rows
    tables["metres"][0] = 1
    return tables


def _fingerprints(paths: Paths) -> np.ndarray:
    marks = {
        "at": paths.departure,
        "seconds": paths.totals(paths.seconds),
        "links": paths.totals(paths.links),
    }
    return pd.util.hash_pandas_object(pd.DataFrame(marks), index=False).to_numpy().view(np.int64)


def _usual(memory: Arrays, new: Paths) -> Arrays:
    rows, tally = tallied(new, memory["rows"], memory["tally"])
    (seconds, counts), metres = tally[rows, ALL_DAY].T, memory["metres"]
    kinds = (memory["attributes"][:, -attributes.CLASSES :] @ np.arange(1, attributes.CLASSES + 1)).astype(
        int
    )
    # A kilometre at the city's pace steadies the pace of a class that is seldom driven.
    pace = (np.bincount(kinds, seconds) + 1000 * memory["typical"][2]) / (
        np.bincount(kinds, counts * metres) + 1000
    )
    return {"rows": rows, "tally": tally, "prior": (metres * pace[kinds]).astype(np.float32)}


def _turns(memory: Arrays, new: Paths) -> Arrays:
    counts = graph.summed(pd.Series(memory["turn_counts"], memory["turn_keys"]), graph.pair_counts(new, 1))
    common = graph.leading(counts[counts >= MIN_TURNS], TURNS_PER_LINK).index.to_numpy()
    turns = np.r_[memory["turns"], np.setdiff1d(common, memory["turns"])]
    return {"turns": turns, "turn_keys": counts.index.to_numpy(), "turn_counts": counts.to_numpy()}


def _graph(memory: Arrays, training: Paths, new: Paths, options: RouteOptions) -> Arrays:
    size = len(memory["rows"])
    columns, scores = [np.arange(size)[:, None]], pd.Series(memory["pair_scores"], memory["pair_keys"])
    if options.graph:
        turns = pd.Series(memory["turn_counts"], memory["turn_keys"])
        volume = memory["tally"][memory["rows"], ALL_DAY, 1]
        columns.append(graph.first_order(memory.get("nodes"), turns, volume))
    if options.graph and options.high_order:
        series = _slot_means(training, usual_of(memory), relative=options.lags > 0)
        found = graph.high_order_scores(new, series, columns[1], options.lags)
        scores = graph.leading(graph.summed(scores, found), 2 * options.high_order)
        pairs = graph.unpacked(scores.index.to_numpy())
        columns.append(graph.best(*pairs, scores.to_numpy(), size, options.high_order))
    table = np.concatenate(columns, 1, dtype=np.int32)
    return {"graph": table, "pair_keys": scores.index.to_numpy(), "pair_scores": scores.to_numpy()}


def _slot_means(paths: Paths, usual: Usual, relative: bool) -> sparse.csr_array:
    """`[links, slots]`: the mean time in each slot of exit; if `relative`, over the usual time."""
    minutes, seconds = np.repeat(paths.minute, paths.size), np.maximum(paths.seconds, MIN_SECONDS)
    passed = np.cumsum(paths.seconds)
    passed -= np.repeat((passed - paths.seconds)[paths.start], paths.size)
    slots = (minutes + passed // 60).astype(int) // SLOT_MINUTES
    if relative:
        seconds = seconds / usual.at(paths.links[:, None], minutes)[0][:, 0]
    cells, shape = (paths.links, slots - slots.min()), (len(usual.rows), np.ptp(slots) + 1)
    means = sparse.csr_array((seconds, cells), shape)
    means.data /= sparse.csr_array((np.ones(len(seconds)), cells), shape).data
    return means
