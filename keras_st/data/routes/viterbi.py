"""The compiled core of the hidden-Markov map matcher (Newson and Krumm, SIGSPATIAL 2009).

A state is a place on a link near a fix. Its cost grows with its distance from the fix, and a move's
cost with how far the drive between two states exceeds the straight line between their fixes.
"""

import heapq
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from keras_st.errors import require

if TYPE_CHECKING:
    import numba
else:
    numba = require("numba", "geo")

DETOUR_METRES = 40.0
MAX_SPEED = 50.0  # Metres a second.
JITTER_METRES = 30.0  # A standing vehicle's fixes may step this far back.
SKIPPED_FIXES = 1
BEAM_COST = 20.0


class Graph(NamedTuple):
    """Junction j's outgoing links are `leaving[first[j]:first[j + 1]]`; the rest is by link."""

    first: np.ndarray
    leaving: np.ndarray
    start: np.ndarray
    end: np.ndarray
    metres: np.ndarray


class States(NamedTuple):
    """Fix f's states are those from `first[f]` to `first[f + 1]`, each `along` metres into its link."""

    first: np.ndarray
    link: np.ndarray
    along: np.ndarray
    cost: np.ndarray


@numba.njit(cache=True)
def _search(
    graph: Graph, source: int, limit: float, far: np.ndarray, via: np.ndarray, reached: list[int]
) -> None:
    """Dijkstra's search up to `limit`. It clears only what the last one `reached`, not the whole map."""
    while reached:
        far[reached.pop()] = np.inf
    far[source] = 0.0
    reached.append(source)
    queue = [(0.0, source)]
    while queue:
        metres, junction = heapq.heappop(queue)
        if metres > far[junction]:
            continue
        for at in range(graph.first[junction], graph.first[junction + 1]):
            link = graph.leaving[at]
            further, end = metres + graph.metres[link], graph.end[link]
            if further <= limit and further < far[end]:
                far[end], via[end] = further, link
                reached.append(end)
                heapq.heappush(queue, (further, end))


@numba.njit(cache=True)
def _stays(states: States, old: int, new: int) -> bool:
    return states.link[old] == states.link[new] and states.along[new] >= states.along[old] - JITTER_METRES


@numba.njit(cache=True)
def _reach(places: np.ndarray, seconds: np.ndarray, old: int, new: int) -> tuple[float, float]:
    """The straight line between two fixes, and the longest drive between them that is worth searching."""
    line = np.hypot(places[new, 0] - places[old, 0], places[new, 1] - places[old, 1])
    return line, min(1.6 * line + 400, MAX_SPEED * (seconds[new] - seconds[old]) + 2 * JITTER_METRES)


@numba.njit(cache=True)
def forward(
    graph: Graph, states: States, places: np.ndarray, seconds: np.ndarray, traces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each state's least cost, and the state before it on that path; -1 where a path begins.

    A fix that no drive reaches is passed over. If the next is out of reach too, a new path begins there.
    """
    total, before = np.full(len(states.link), np.inf), np.full(len(states.link), -1)
    far, via, reached = np.full(len(graph.first), np.inf), np.zeros(len(graph.first), np.int64), [0]
    last = fix = 0
    while fix < len(places):
        news, found = range(states.first[fix], states.first[fix + 1]), False
        same_trace = fix > last and traces[fix] == traces[last]
        if same_trace:
            line, limit = _reach(places, seconds, last, fix)
            olds = np.arange(states.first[last], states.first[last + 1])
            olds = olds[total[olds] < total[olds].min() + BEAM_COST]
            searched = -1
            for old in olds[np.argsort(graph.end[states.link[olds]])]:
                link = states.link[old]
                if graph.end[link] != searched:
                    searched = graph.end[link]
                    _search(graph, searched, limit, far, via, reached)
                for new in news:
                    drive = abs(states.along[new] - states.along[old])
                    if not _stays(states, old, new):
                        drive = graph.metres[link] - states.along[old] + states.along[new]
                        drive += far[graph.start[states.link[new]]]
                    cost = total[old] + abs(drive - line) / DETOUR_METRES + states.cost[new]
                    if drive <= limit and cost < total[new]:
                        total[new], before[new], found = cost, old, True
        if not found:
            if same_trace and fix - last <= SKIPPED_FIXES:
                fix += 1
                continue
            fix = last + 1 if same_trace else fix
            for new in range(states.first[fix], states.first[fix + 1]):
                total[new] = states.cost[new]
        last, fix = fix, fix + 1
    return total, before


@numba.njit(cache=True)
def backward(
    graph: Graph,
    states: States,
    places: np.ndarray,
    seconds: np.ndarray,
    total: np.ndarray,
    before: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The links of all best paths end to end; each fix's state, or -1; and its link's place among them."""
    far, via, reached = np.full(len(graph.first), np.inf), np.zeros(len(graph.first), np.int64), [0]
    chosen, place, links = np.full(len(places), -1), np.zeros(len(places), np.int64), [0][:0]
    fix = len(places) - 1
    while fix >= 0:
        state = states.first[fix] + total[states.first[fix] : states.first[fix + 1]].argmin()
        if total[state] < np.inf:
            links.append(states.link[state])
            chosen[fix], place[fix] = state, len(links)
        while before[state] >= 0:
            old = before[state]
            earlier = np.searchsorted(states.first, old, "right") - 1
            if not _stays(states, old, state):
                source, junction = graph.end[states.link[old]], graph.start[states.link[state]]
                _search(graph, source, _reach(places, seconds, earlier, fix)[1], far, via, reached)
                while junction != source:
                    links.append(via[junction])
                    junction = graph.start[via[junction]]
                links.append(states.link[old])
            state, fix = old, earlier
            chosen[fix], place[fix] = state, len(links)
        fix -= 1
    return np.array(links[::-1]), chosen, len(links) - place
