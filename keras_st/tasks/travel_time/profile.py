"""What a travel-time model may know of its training trips."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from keras_st.data.clock import MINUTE
from keras_st.data.routes.ids import Ids
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import LEAST_SECONDS, SLOT_MINUTES, STATISTICS, Paths, Routes
from keras_st.data.routes.usual import ALL_DAY, HOURS, OwnShare, Usual, tallied
from keras_st.errors import InputError
from keras_st.tasks.travel_time import attributes, graph
from keras_st.tasks.travel_time.feed import Feed
from keras_st.tasks.travel_time.schema import SLOTS, RouteOptions, RouteSchema
from keras_st.training.batches import Arrays

if TYPE_CHECKING:
    from keras_st.tasks.job import Job

LEAST_TURNS = 5
LEAST_DRIVER_TRIPS = 5
TURNS_PER_LINK = 4


@dataclass(frozen=True, eq=False)
class RouteProfile:
    """The training trips' ids, graph and statistics.

    Attributes:
        options: The task's options.
        schema: The ids of links and drivers.
        routes: All the data given to `fit`.
        paths: Its trips, in the schema's link codes.
        trained: Which of them are trained on.
        memory: Tables by link code (`metres`, `nodes`, `shapes`, `attributes`, `graph` and those of
            `Usual`), and the sums and scales that an update continues from.
    """

    options: RouteOptions
    schema: RouteSchema
    routes: Routes
    paths: Paths
    trained: np.ndarray
    memory: Arrays

    @classmethod
    def of(cls, job: "Job") -> Self:
        routes, options, previous = job.data, job.settings.task_options, job.previous
        trained = ~job.held_out & routes.trips["whole"].to_numpy()
        if not trained.any():
            raise InputError("No whole trip is left to train on. Give more data, or a later until().")
        fresh = RouteSchema(Ids(), Ids() if options.driver and len(routes.drivers) else None)
        schema = _extended(previous.schema if previous else fresh, routes, trained)
        codes = np.r_[0, schema.links.codes(routes.roads.ids.names[1:])].astype(np.int32)
        paths = replace(routes.paths, links=codes[routes.paths.links])
        training = paths.take(np.flatnonzero(trained))
        memory = dict(previous.memory) if previous else _first_memory(routes.roads, training)
        memory |= _static(memory, routes.roads, codes[1:], len(schema.links) + 1)
        # An update may bring trips that were counted before.
        marks = _fingerprints(training)
        new = training.take(np.flatnonzero(~np.isin(marks, memory["counted"])))
        memory["counted"] = np.union1d(memory["counted"], marks)
        memory |= _usual(memory, new)
        memory |= _turns(memory, new)
        memory |= _graph(memory, training, new, options)
        return cls(options, schema, routes, paths, trained, memory)

    @property
    def usual(self) -> Usual:
        return usual_of(self.memory)

    @property
    def relations(self) -> list[int]:
        """How many neighbours each relation has in `memory["graph"]`, whose first column is the link."""
        widths = [*graph.FIRST_ORDER.values(), self.options.high_order]
        return [width for width in widths if width and self.options.graph]

    @property
    def typical(self) -> dict[str, float]:
        """The mean seconds of a `link` and a `route`, and the `pace` in seconds a metre, at the first fit."""
        return dict(zip(("link", "route", "pace"), self.memory["typical"].tolist(), strict=True))

    @property
    def turns(self) -> np.ndarray:
        """`[links + 1, 2, TURNS_PER_LINK]`: the links often taken next, and those turns' codes."""
        before, after = graph.unpacked(self.memory["turns"])
        codes = np.arange(1, len(before) + 1)
        table = graph.best(before, codes, -codes, len(self.memory["graph"]), TURNS_PER_LINK)
        return np.stack([np.r_[0, after][table], table], 1)

    @cached_property
    def feed(self) -> Feed:
        return Feed(self.schema, self.routes, self.paths, self.routes.drivers)

    @cached_property
    def own_share(self) -> OwnShare:
        start, end = self.routes.period
        paths = self.paths.take(np.flatnonzero(self.trained))
        known = len(self.memory["counted"]) / len(paths)  # Above 1 when earlier fits saw other trips.
        return OwnShare(paths, known * (min(end, paths.departure[-1]) - start) / MINUTE)

    def inputs(self) -> dict[str, Any]:
        """The model's inputs. Links and drivers are codes, and 0 pads.

        `traffic_links` holds each route's links and their neighbours in ascending order, padding
        first. `traffic` and `own`, the part of `Usual`'s sums to leave out, follow that order.
        """
        from keras_st.backend import keras

        whole: dict[str, tuple[int | None, ...]] = {"links": (None,), "minute": (), "traffic_links": (None,)}
        real: dict[str, tuple[int | None, ...]] = {
            "traffic": (None, SLOTS, len(STATISTICS)),
            "own": (None, 4),
        }
        if self.schema.drivers is not None:
            whole |= {"driver": (), "driver_links": (None,), "driver_minutes": (None,)}
            real |= {"driver_seconds": (None,)}
        return {
            name: keras.Input(shape, dtype=dtype, name=name)
            for dtype, shapes in (("int32", whole), ("float32", real))
            for name, shape in shapes.items()
        }


def usual_of(memory: Arrays) -> Usual:
    return Usual(memory["prior"], memory["rows"], memory["tally"])


def _extended(schema: RouteSchema, routes: Routes, trained: np.ndarray) -> RouteSchema:
    trips = np.bincount(routes.paths.driver[trained], minlength=len(routes.drivers) + 1)
    regulars = routes.drivers.names[1:][trips[1:] >= LEAST_DRIVER_TRIPS]
    drivers = None if schema.drivers is None else schema.drivers.extended(regulars)
    return RouteSchema(schema.links.extended(routes.roads.ids.names[1:]), drivers)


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
        "tally": np.zeros((1, HOURS + 1, 2), np.float32),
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
    common = graph.leading(counts[counts >= LEAST_TURNS], TURNS_PER_LINK).index.to_numpy()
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
    minutes, seconds = np.repeat(paths.minute, paths.size), np.maximum(paths.seconds, LEAST_SECONDS)
    passed = np.cumsum(paths.seconds)
    passed -= np.repeat((passed - paths.seconds)[paths.start], paths.size)
    slots = (minutes + passed // 60).astype(int) // SLOT_MINUTES
    if relative:
        seconds = seconds / usual.at(paths.links[:, None], minutes)[0][:, 0]
    cells, shape = (paths.links, slots - slots.min()), (len(usual.rows), np.ptp(slots) + 1)
    means = sparse.csr_array((seconds, cells), shape)
    means.data /= sparse.csr_array((np.ones(len(seconds)), cells), shape).data
    return means
