"""What was known at each departure: live traffic, and the driver's latest traversals."""

from functools import lru_cache

import numpy as np

from keras_st.data.clock import from_minutes, to_minutes
from keras_st.data.ids import Ids
from keras_st.data.routes.ragged import padded, spans
from keras_st.data.routes.routes import SLOT_MINUTES, STATISTICS, Evidence, Paths, Routes, link_keys
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time.schema import SLOTS, RouteSchema

DRIVER_MINUTES = 240
DRIVER_LINKS = 128


class Feed:
    """Cuts the inputs for `paths` from `routes`, reading only the hours before their departures.

    Args:
        schema: The model's ids. `paths` and all inputs use its link codes.
        routes: The traversals that give the live data.
        paths: The routes to be timed.
        drivers: The ids for the driver codes of `paths`.
        links: The links whose traffic will be asked for, if not all.
    """

    def __init__(
        self, schema: RouteSchema, routes: Routes, paths: Paths, drivers: Ids, links: np.ndarray | None = None
    ) -> None:
        self.paths = paths
        code = recoding(routes.roads.ids, schema.links)
        wanted = np.zeros(len(schema.links) + 1, bool)
        wanted[slice(None) if links is None else links], wanted[0] = True, False
        rows = _known_within(routes, paths.minute // SLOT_MINUTES * SLOT_MINUTES, SLOTS * SLOT_MINUTES)
        is_measured = (routes.column("evidence")[rows] == Evidence.LINK_TIMES) & schema.live
        rows = rows[is_measured & wanted[code[routes.column("link")[rows]]]]
        seen, slots, values = routes.slot_speeds(rows)
        keys = link_keys(code[seen], slots)
        order = np.argsort(keys, kind="stable")
        self.keys, self.slots, self.values = keys[order], slots[order], values[order]
        self.drivers = None if schema.drivers is None else _DriverFeed(schema, routes, paths, drivers)

    def inputs(self, rows: np.ndarray, links: np.ndarray, near: np.ndarray) -> Arrays:
        """The inputs for these `rows` of the paths, whose padded links and `nearby` links are given."""
        minute = self.paths.minute[rows]
        inputs = {"links": links, "minute": minute, "traffic_links": near}
        inputs["traffic"] = self.traffic(near, minute)
        return inputs | (self.drivers.inputs(rows) if self.drivers else {})

    def traffic(self, links: np.ndarray, minute: np.ndarray) -> np.ndarray:
        """`[routes, links, SLOTS, STATISTICS]` for the slots that closed by each `minute`, oldest first."""
        cells = np.flatnonzero(links)
        oldest = (minute // SLOT_MINUTES - SLOTS)[cells // links.shape[1]]
        keys = link_keys(links.ravel()[cells], oldest)
        order = np.argsort(keys)  # Searches in order stay in the cache.
        keys, shifts = keys[order], (cells * SLOTS - oldest)[order]
        first, stop = np.searchsorted(self.keys, np.stack([keys, keys + SLOTS], 1)).T
        counts = stop - first
        found = spans(first, counts)
        traffic = np.zeros((*links.shape, SLOTS, len(STATISTICS)), np.float32)
        # As opaque records, the five statistics move in one copy.
        record = f"V{traffic.strides[2]}"
        places = np.repeat(shifts, counts) + self.slots[found]
        traffic.view(record).put(places, self.values.view(record).take(found))
        return traffic


class _DriverFeed:
    def __init__(self, schema: RouteSchema, routes: Routes, paths: Paths, drivers: Ids) -> None:
        assert schema.drivers is not None
        self.codes, theirs = np.zeros((2, len(paths)), np.int32)
        if paths.driver.any():
            self.codes, theirs = (
                ids.codes(drivers.names)[paths.driver] for ids in (schema.drivers, routes.drivers)
            )
        wanted = np.zeros(len(routes.drivers) + 1, bool)
        wanted[theirs] = theirs > 0
        rows = _known_within(routes, paths.minute[theirs > 0], DRIVER_MINUTES)
        rows = rows[wanted[routes.column("driver")[rows]]]
        links = recoding(routes.roads.ids, schema.links)[routes.column("link")[rows]]
        rows, links = rows[links > 0], links[links > 0]
        keys = link_keys(routes.column("driver")[rows], to_minutes(routes.column("known")[rows]))
        order = np.argsort(keys, kind="stable")
        rows, now = rows[order], link_keys(theirs, paths.minute)
        first, stop = np.searchsorted(keys[order], [now - DRIVER_MINUTES, now])
        self.sizes = np.minimum(stop - first, DRIVER_LINKS)
        self.starts = stop - self.sizes
        self.columns = {
            "driver_links": links[order],
            "driver_seconds": routes.column("seconds")[rows].astype(np.float32),
            "driver_minutes": to_minutes(routes.column("enter_time")[rows]),
        }

    def inputs(self, rows: np.ndarray) -> Arrays:
        place = self.starts[rows], self.sizes[rows], DRIVER_LINKS
        history = {name: padded(column, *place) for name, column in self.columns.items()}
        return {"driver": self.codes[rows], **history}


@lru_cache(maxsize=8)
def recoding(old: Ids, new: Ids) -> np.ndarray:
    """The code in `new` for each code of `old`."""
    return new.codes(old.names)


def _known_within(routes: Routes, minutes: np.ndarray, span: int) -> np.ndarray:
    """The rows of the log that became known in the `span` minutes before any of `minutes`."""
    ends = np.unique(minutes)
    first, stop = np.searchsorted(routes.column("known"), from_minutes([ends - span, ends]))
    first[1:] = np.maximum(first[1:], stop[:-1])
    return spans(first, stop - first)
