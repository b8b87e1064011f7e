"""The tables and sums that a travel-time model keeps of its training trips, and an update adds to."""

from io import BytesIO

import numpy as np
import pandas as pd
from scipy import sparse

from keras_st.data.clock import HOUR_SLOTS
from keras_st.data.routes.links import ROLES
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import MIN_SECONDS, SLOT_MINUTES, Paths
from keras_st.data.routes.usual import ALL_DAY, Usual, solved, tallied
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time import attributes, detours, graph
from keras_st.inputs.travel_time.counted import uncounted
from keras_st.inputs.travel_time.planner import Planner
from keras_st.inputs.travel_time.schema import RouteOptions

MIN_TURNS = 5
TURNS_PER_LINK = 4


def remembered(
    known: Arrays | None, planner: Planner, training: Paths, marks: np.ndarray, options: RouteOptions
) -> Arrays:
    """What is `known`, with the `training` trips added, whose traversals have these `marks`.

    The result has tables by link code (`metres`, `nodes`, `shapes`, `attributes`, `graph` and those of
    `Usual`), the sums and scales behind them, and the map.
    """
    memory = dict(known or _first_memory(planner.roads, training))
    memory |= _static(memory, planner.roads, planner.codes[1:], len(planner.schema.links) + 1)
    memory |= _map(memory, planner.roads)
    new, record = uncounted(memory, training, marks)
    memory |= record | _usual(memory, new) | _turns(memory, new)
    # A model from before detours were learnt takes them from trips that it has already counted.
    fresh = new if "detours" in memory else training
    memory |= detours.learnt(memory, planner, fresh, usual_of(memory))
    return memory | _graph(memory, training, new, options)


def roads_of(memory: Arrays) -> Roads | None:
    return Roads(pd.read_parquet(BytesIO(memory["map"].tobytes()))) if "map" in memory else None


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
        raise InputError("The model was fitted with the links' nodes. Read these routes with like=predictor.")
    tables = {"rows": np.pad(memory["rows"], (0, size - len(memory["rows"])))}
    for name, rows in values.items():
        table = tables[name] = np.zeros((size, *rows.shape[1:]), rows.dtype)
        known = memory.get(name, table[:0])
        table[: len(known)] = known
        renewed = (codes >= len(known)) | (not roads.is_bare)
        table[codes[renewed]] = rows[renewed]
    tables["metres"][0] = 1
    return tables


def _map(memory: Arrays, roads: Roads) -> Arrays:
    """The table of links as Parquet's bytes, with those that only earlier data had."""
    links, earlier = roads.links.filter(ROLES), roads_of(memory)
    if earlier is not None:
        needed = [set(each.columns) & {"from_node", "lon"} for each in (earlier.links, links)]
        if roads.is_bare or needed[0] > needed[1]:
            return {}
        absent = earlier.links[roads.ids.codes(earlier.ids.values) == 0]
        if len(absent) and needed[0] == needed[1]:
            links = pd.concat([links, absent], ignore_index=True)
            mixed = [
                name
                for name in ("link", "from_node", "to_node")
                if name in links and links[name].dtype == object
            ]
            links = links.astype(dict.fromkeys(mixed, "str"))
    return {"map": np.frombuffer(links.to_parquet(index=False), np.uint8)}


def _usual(memory: Arrays, new: Paths) -> Arrays:
    rows, tally = memory["rows"], memory["tally"]
    if not new.timed.all():
        prior = _prior(memory, *tallied(new, rows, tally))
        new = solved(new, prior, *tally[rows, ALL_DAY].T)
    rows, tally = tallied(new, rows, tally)
    return {"rows": rows, "tally": tally, "prior": _prior(memory, rows, tally)}


def _prior(memory: Arrays, rows: np.ndarray, tally: np.ndarray) -> np.ndarray:
    (seconds, counts), metres = tally[rows, ALL_DAY].T, memory["metres"]
    kinds = memory["attributes"][:, -attributes.CLASSES :] @ np.arange(1, attributes.CLASSES + 1)
    seconds, driven = (np.bincount(kinds.astype(int), each) for each in (seconds, counts * metres))
    # A kilometre at the city's pace steadies the pace of a class that is seldom driven.
    pace = (seconds + 1000 * seconds.sum() / driven.sum()) / (driven + 1000)
    return (metres * pace[kinds.astype(int)]).astype(np.float32)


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
        if new.timed.any():
            timed = training.take(np.flatnonzero(training.timed))
            series = _slot_means(timed, usual_of(memory), relative=options.lags > 0)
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
