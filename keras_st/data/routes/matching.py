"""From GPS fixes to timed link traversals."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from keras_st.data.earth import to_metres
from keras_st.data.routes import viterbi
from keras_st.data.routes.ragged import runs, spans, spread
from keras_st.data.routes.roads import Roads
from keras_st.errors import InputError, require

RADIUS_METRES = 50.0
NOISE_METRES = 12.0
MAX_STATES = 16
COLUMNS = ["piece", "link", "enter", "seconds", "share"]


@dataclass(frozen=True)
class Match:
    """What `Matcher.match` found. A piece is a run of one trace's fixes that one drive explains.

    Attributes:
        near: Whether each fix has a road within `RADIUS_METRES`.
        piece: Each fix's piece, or -1.
        links: In order, each link's `piece` and `link` code, when it was entered (`enter`) and its
            `seconds`. Speed is taken as constant between fixes. A link that was only partly seen, at
            either end of a piece, has NaN seconds. `share` is the part of its length that was seen.
    """

    near: np.ndarray
    piece: np.ndarray
    links: pd.DataFrame


class Matcher:
    """Matches traces to one network, which needs nodes and polylines."""

    def __init__(self, roads: Roads) -> None:
        if roads.junctions is None or roads.polylines is None:
            raise InputError(
                "Matching a line to the map needs links with nodes and polylines. Read the routes with "
                "such links= or with network=."
            )
        self.shapely = shapely = require("shapely", "geo")
        points, _, sizes = roads.polylines
        self.latitude = points[:, 1].mean()
        self.lines = shapely.linestrings(to_metres(points, self.latitude), indices=spread(sizes)[0])
        self.tree = shapely.STRtree(self.lines)
        start, end = np.ascontiguousarray(roads.junctions[1:].T)
        leaving = np.argsort(start, kind="stable")
        first = np.searchsorted(start[leaving], np.arange(roads.junctions.max() + 2))
        self.graph = viterbi.Graph(first, leaving, start, end, np.maximum(shapely.length(self.lines), 0.01))

    def match(self, degrees: np.ndarray, seconds: np.ndarray, traces: np.ndarray) -> Match:
        """Match fixes at `[n, (lon, lat)]`, which come trace by trace in order of time."""
        places = to_metres(degrees, self.latitude)
        near, states = self._states(places)
        fixes = np.flatnonzero(near)
        if not len(fixes):
            nothing = pd.DataFrame(np.zeros((0, len(COLUMNS)), int), columns=COLUMNS)
            return Match(near, np.full(len(places), -1), nothing)
        arguments = self.graph, states, places[fixes], seconds[fixes]
        total, before = viterbi.forward(*arguments, traces[fixes])
        links, chosen, place = viterbi.backward(*arguments, total, before)
        fixes, place, chosen = (values[chosen >= 0] for values in (fixes, place, chosen))
        begins = before[chosen] < 0
        piece = np.full(len(places), -1)
        piece[fixes] = np.cumsum(begins) - 1

        # All pieces lie end to end on one odometer, so that one interpolation times every junction.
        junctions = np.r_[0, np.cumsum(self.graph.metres[links])]
        odometer = np.maximum.accumulate(junctions[place] + states.along[chosen])
        passed = np.interp(junctions, odometer, seconds[fixes])
        sizes = np.diff(place[begins], append=len(links))
        owner, seq = spread(sizes)
        whole = (seq > 0) & (seq < sizes[owner] - 1)
        taken = np.where(whole, np.diff(passed), np.nan)
        first, last = odometer[begins][owner], odometer[np.r_[begins[1:], True]][owner]
        share = (np.minimum(junctions[1:], last) - np.maximum(junctions[:-1], first)) / np.diff(junctions)
        columns = owner, links + 1, passed[:-1], taken, share
        return Match(near, piece, pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))

    def _states(self, places: np.ndarray) -> tuple[np.ndarray, viterbi.States]:
        shapely, points = self.shapely, self.shapely.points(places)
        fix, link = self.tree.query(points, "dwithin", RADIUS_METRES)
        offset = shapely.distance(points[fix], self.lines[link])
        order = np.lexsort([link, offset, fix])
        starts, sizes = runs(fix[order])
        sizes = np.minimum(sizes, MAX_STATES)
        fix, link, offset = (values[order[spans(starts, sizes)]] for values in (fix, link, offset))
        # A state just inside its link cannot be mistaken for one on the next.
        metres = self.graph.metres[link]
        along = shapely.line_locate_point(self.lines[link], points[fix]).clip(1e-3, metres - 1e-3)
        states = viterbi.States(np.r_[0, np.cumsum(sizes)], link, along, (offset / NOISE_METRES) ** 2 / 2)
        return np.bincount(fix, minlength=len(places)) > 0, states


matcher_of = lru_cache(maxsize=2)(Matcher)
