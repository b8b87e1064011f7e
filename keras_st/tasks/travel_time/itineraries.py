"""The links that each request will drive, however it gave its route."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from keras_st.data.clock import to_minutes
from keras_st.data.earth import to_metres
from keras_st.data.ids import Ids
from keras_st.data.routes.ragged import spread, starts_of
from keras_st.data.routes.roads import MAX_ROUTE_LINKS, Roads
from keras_st.data.routes.router import REACH_METRES, junctions_of
from keras_st.data.routes.routes import Paths
from keras_st.inputs.travel_time.detours import detours
from keras_st.inputs.travel_time.feed import recoding
from keras_st.inputs.travel_time.planner import Planner, UsualSeconds
from keras_st.tasks.travel_time.fields import as_text
from keras_st.tasks.travel_time.requests import Requests

OFF_ROUTE_METRES = 200
NOBODY = Ids()
MIN_SHARE = 0.01
SECONDS_PER_METRE = 0.1  # The matcher needs times for a polyline's points, and any easy pace will do.

# For each link of some routes: its request, its code in the model, and the weight of its time.
Steps = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Itineraries:
    """The requests' routes.

    Attributes:
        rows: The request of each of `paths`. One that has an error, or passes no junction, has no path.
        paths, drivers: In the model's link codes, and the ids for their driver codes.
        weights: What each link's time counts for: the share that is left to drive, times any detour.
        seconds: By request, the time on stretches that are too short to reach another junction.
        assumed: Which requests' paths are assumed from their ends.
        errors: Why a request has no answer, by row.
    """

    rows: np.ndarray
    paths: Paths
    drivers: Ids
    weights: np.ndarray
    seconds: np.ndarray
    assumed: np.ndarray
    errors: dict[int, str]


def itineraries(requests: Requests, planner: Planner, usual: UsualSeconds) -> Itineraries:
    """A malformed request is refused. One that only misses the map is marked, and the others go on."""
    errors: dict[int, str] = {}
    assumed, seconds = np.ones(len(requests), bool), np.zeros(len(requests))
    assumed[[*requests.links, *requests.polylines]] = False
    parts = [_given(requests, planner)] if requests.links else []
    if requests.polylines:
        parts.append(_matched(requests.polylines, planner, errors))
    if assumed.any():
        steps, seconds = _fastest(requests, np.flatnonzero(assumed), planner, usual, errors)
        parts.append(steps)
    owner, links, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owner, kind="stable")
    owner, links, weights = owner[order], links[order], weights[order]

    for row, position in requests.positions.items():
        items = slice(*np.searchsorted(owner, [row, row + 1]))
        if row not in errors and items.stop > items.start:
            left = _left_to_drive(
                planner.roads, recoding(planner.schema.links, planner.roads.ids)[links[items]], position
            )
            if left is None:
                errors[row] = f"has a position over {OFF_ROUTE_METRES} m from its route."
            weights[items] *= 0 if left is None else left
    for row in np.flatnonzero(np.bincount(owner, minlength=1) > MAX_ROUTE_LINKS).tolist():
        errors[row] = f"has more than {MAX_ROUTE_LINKS:,} links. Split the route."
    seconds[list(errors)] = np.nan
    kept = (weights > 0) & ~np.isnan(seconds[owner])
    rows, sizes = np.unique(owner[kept], return_counts=True)
    drivers, driver = np.unique(np.r_[[""], requests.drivers[rows]], return_inverse=True)
    paths = Paths.asked(requests.departure[rows], driver[1:], sizes, links[kept])
    return Itineraries(
        rows, paths, Ids(drivers[1:]) if len(drivers) > 1 else NOBODY, weights[kept], seconds, assumed, errors
    )


def _given(requests: Requests, planner: Planner) -> Steps:
    rows, sizes = np.array(list(requests.links)), np.array([len(links) for links in requests.links.values()])
    requests.refuse(
        rows[sizes > MAX_ROUTE_LINKS], f"has more than {MAX_ROUTE_LINKS:,} links. Split the route."
    )
    given = np.fromiter(chain.from_iterable(requests.links.values()), object)
    each, ids = pd.factorize(given, use_na_sentinel=False)
    names, owner = as_text(ids), np.repeat(rows, sizes)
    codes = planner.schema.links.codes(names)[each]
    for at in np.flatnonzero(codes == 0):
        requests.refuse(
            [owner[at]],
            f"has link {names[each[at]]}, which is unknown to the model. Check the id, or update() the "
            "predictor with routes whose links= include it.",
        )
    for at in np.flatnonzero(
        planner.roads.breaks(recoding(planner.schema.links, planner.roads.ids)[codes], owner)
    ):
        requests.refuse(
            [owner[at]],
            f"has a break: link {names[each[at]]} does not start where link {names[each[at - 1]]} ends. "
            "Give every link of the route, in order.",
        )
    return owner, codes, np.ones(len(codes))


def _fastest(
    requests: Requests, rows: np.ndarray, planner: Planner, usual: UsualSeconds, errors: dict[int, str]
) -> tuple[Steps, np.ndarray]:
    """The steps from each stop to the next, and `Itineraries.seconds`."""
    assert requests.ends is not None
    counts = np.full(len(requests), 2)
    counts[list(requests.waypoints)] += np.array([len(points) for points in requests.waypoints.values()], int)
    owner, seq = spread(counts[rows])
    owner, is_last = rows[owner], seq == counts[rows][owner] - 1
    stops = requests.ends[owner, is_last.astype(int)]
    if requests.waypoints:
        stops[(seq > 0) & ~is_last] = np.concatenate(
            list(map(planner.roads.oriented, requests.waypoints.values()))
        )
    junctions = junctions_of(planner.roads).nearest(stops)
    for at in np.flatnonzero(junctions == 0)[::-1]:
        stop = "a destination" if is_last[at] else "a waypoint" if seq[at] else "an origin"
        errors[owner[at]] = (
            f"has {stop} that is blank or unreadable."
            if np.isnan(stops[at]).any()
            else f"has {stop} over {REACH_METRES:,} m from any junction. Check which is the latitude."
        )

    legs = np.flatnonzero(~is_last)
    ends, owner = np.c_[junctions[legs], junctions[legs + 1]], owner[legs]
    found = planner.legs(ends, to_minutes(requests.departure[owner]), usual)
    for row in owner[(found.sizes == 0) & (ends[:, 0] != ends[:, 1])]:
        errors.setdefault(row, "has no path over links that the model knows. update() it with this network.")
    short = np.flatnonzero((ends[:, 0] == ends[:, 1]) & ends.all(1))
    metres = np.hypot(*to_metres(stops[legs[short] + 1] - stops[legs[short]], stops[legs[short], 1]).T)
    steps = np.repeat(owner, found.sizes), planner.codes[found.links], detours(planner, found)
    return steps, np.bincount(owner[short], metres * found.pace[short], len(requests)).astype(float)


def _matched(polylines: dict[int, np.ndarray], planner: Planner, errors: dict[int, str]) -> Steps:
    from keras_st.data.routes.matching import matcher_of

    matcher, rows = matcher_of(planner.roads), np.array(list(polylines))
    lines = [planner.roads.oriented(np.nan_to_num(line).clip(-180, 180)) for line in polylines.values()]
    degrees, sizes = np.concatenate(lines), np.array([len(line) for line in lines])
    line, seq = spread(sizes)
    along = np.cumsum(np.r_[0, np.hypot(*to_metres(np.diff(degrees, axis=0), degrees[1:, 1]).T)] * (seq > 0))
    match = matcher.match(degrees, along * SECONDS_PER_METRE + np.arange(len(seq)), line)

    # One drive must explain the line, but for a short way at its ends.
    pieces = pd.DataFrame({"line": line, "along": along})[match.piece >= 0].groupby(
        match.piece[match.piece >= 0]
    )
    of_piece, covered = pieces["line"].first(), pieces["along"].last() - pieces["along"].first()
    metres = along[starts_of(sizes) + sizes - 1] - along[starts_of(sizes)]
    is_whole = covered >= np.maximum(metres - OFF_ROUTE_METRES, 0.51 * metres)[of_piece]
    links = match.links[
        match.links["piece"].isin(of_piece.index[is_whole]) & (match.links["share"] > MIN_SHARE)
    ]
    owner, codes = rows[of_piece[links["piece"]]], planner.codes[links["link"]]
    errors |= dict.fromkeys(np.setdiff1d(rows, owner), "has a polyline that no drive on the map follows.")
    errors |= dict.fromkeys(owner[codes == 0], "follows links that the model does not know. update() it.")
    return owner, codes, links["share"].to_numpy(float)


def _left_to_drive(roads: Roads, codes: np.ndarray, position: np.ndarray) -> np.ndarray | None:
    """The share of each of a route's links that lies ahead of `position`; None if it is off the route."""
    if not codes.all():
        return None
    link, starts, steps = roads.segments(codes, position)
    lengths = np.maximum(np.hypot(*steps.T), 1e-6)
    passed = np.clip(-(starts * steps).sum(1) / lengths**2, 0, 1)
    away = np.hypot(*(starts + passed[:, None] * steps).T)
    if not away.min() <= OFF_ROUTE_METRES:
        return None
    # A route may pass a place twice, and then it is taken to be at its first passing.
    at = (away <= away.min() + 1).argmax()
    ahead = (np.arange(len(link)) > at) + (1 - passed[at]) * (np.arange(len(link)) == at)
    return np.bincount(link, ahead * lengths) / np.bincount(link, lengths)
