"""Turning a table of GPS fixes into trips, with an account of what could not be used."""

import numpy as np
import pandas as pd

from keras_st.data.earth import to_metres
from keras_st.data.report import Report
from keras_st.data.routes.assembly import Laid, NoTripError, journeys, unfinished
from keras_st.data.routes.matching import RADIUS_METRES, matcher_of
from keras_st.data.routes.network import have_reverse
from keras_st.data.routes.ragged import runs, spread
from keras_st.data.routes.roads import MAX_ROUTE_LINKS, Roads
from keras_st.data.routes.routes import Evidence, Tail
from keras_st.errors import InputError

GAP_SECONDS = 300
STOP_SECONDS = 300
STOP_METRES = 50
SPACING_SECONDS = 5


def match_traces(fixes: pd.DataFrame, roads: Roads, timed: bool = True) -> Laid:
    """The traversals that the fixes show, and a report on the fixes.

    Traces are cut at gaps and where no drive explains them. A `trip` keeps its id and its longest
    piece. Without trips, each driver's trace is also cut at long stops, and every piece is a trip.
    Unless `timed`, the fixes are points of a drawn line, whose times only share out a total.
    """
    key = next((name for name in ("trip", "driver") if name in fixes), None)
    if key is None:
        raise InputError("The fixes have no trip or vehicle column. Name yours with columns={'trip': ...}.")
    filled = fixes.dropna(subset=[key, "time", "lat", "lon"])
    if not len(filled):
        raise InputError(f"No fix has all of {key}, time, lat and lon. Check the columns, or use columns=.")
    rows = filled.sort_values([key, "time", "lat", "lon"]).drop_duplicates([key, "time"], ignore_index=True)
    origin, (owner, ids) = rows["time"].min().floor("min"), journeys(rows, key)
    seconds, degrees = (rows["time"] - origin).dt.total_seconds().to_numpy(), rows[["lon", "lat"]].to_numpy()
    cuts = (np.diff(owner) != 0) | (timed & (np.diff(seconds) > GAP_SECONDS))
    if key == "driver":
        cuts |= _standing(degrees, seconds, np.r_[0, np.cumsum(cuts)])[1:]
    traces = np.r_[0, np.cumsum(cuts)]
    # Fixes close in time add noise and cost but no route, so each shares the fate of the one before.
    kept = np.r_[True, cuts | (np.diff(seconds // SPACING_SECONDS) != 0)]
    match, stand_in = matcher_of(roads).match(degrees[kept], seconds[kept], traces[kept]), np.cumsum(kept) - 1
    piece, near = match.piece[stand_in], match.near[stand_in]

    links = match.links.dropna()
    pieces = rows.assign(owner=owner)[piece >= 0].groupby(piece[piece >= 0]).first()
    pieces = pieces.assign(links=links.groupby("piece").size()).dropna(subset="links")
    whole = np.isin(piece, pieces.index)
    if key == "trip":
        pieces = pieces.loc[pieces.groupby("owner")["links"].idxmax()]
    dropped = {
        "blank or unreadable value": len(fixes) - len(filled),
        "repeated time": len(filled) - len(rows),
        f"over {RADIUS_METRES:.0f} m from any road": int((~near).sum()),
        "not on a matched route": int((near & ~whole).sum()),
        "cut off from the longest piece of its trip": int((whole & ~np.isin(piece, pieces.index)).sum()),
    }
    matched, count = pieces["owner"].nunique(), len(ids) + fixes[key].nunique() - rows[key].nunique()
    notes = [f"{matched:,} of {count:,} traces matched, {count - matched:,} unmatched"]
    if matched < count and not have_reverse(roads).any():
        notes.append("No link has a reverse. If two-way roads are stored once, mark them with oneway=False.")
    report = Report(len(fixes), {reason: n for reason, n in dropped.items() if n}, notes=tuple(notes))
    latest = rows if key == "trip" else rows[traces == pd.Series(traces).groupby(owner).transform("max")]
    tail = Tail("fixes", key, unfinished(latest, key))
    if not len(pieces):
        found = (
            "No trace covers a whole link"
            if near.any()
            else f"No fix is within {RADIUS_METRES:.0f} m of a road"
        )
        raise NoTripError(
            report, f"{found}. Check that the map covers the traces, and which is the latitude.", tail
        )

    links = links[links["piece"].isin(pieces.index)]
    about = pieces.loc[links["piece"]].reset_index(drop=True)
    numbers = np.cumsum(spread(runs(links["piece"].to_numpy())[1])[1] % MAX_ROUTE_LINKS == 0) - 1
    traversals = about.filter(["driver"]).assign(
        trip=about["owner"] if key == "trip" else numbers,
        link=roads.ids.values[links["link"] - 1],
        time=origin + pd.to_timedelta(links["enter"].to_numpy().round(3), "s"),
        seconds=links["seconds"].to_numpy().round(3),
        evidence=Evidence.LINK_TIMES if timed else Evidence.PATH,
    )
    return Laid(traversals, ids if key == "trip" else pd.RangeIndex(numbers[-1] + 1), report, tail)


def _standing(degrees: np.ndarray, seconds: np.ndarray, traces: np.ndarray) -> np.ndarray:
    """The fixes in any `STOP_SECONDS` of a trace that end within `STOP_METRES` of where they began."""
    clock, fixes = seconds + traces * (seconds.max() + 2 * STOP_SECONDS), np.arange(len(seconds))
    later = np.minimum(np.searchsorted(clock, clock + STOP_SECONDS), len(clock) - 1)
    moved = np.hypot(*to_metres(degrees[later] - degrees, degrees[:, 1]).T)
    stays = (traces[later] == traces) & (clock[later] >= clock + STOP_SECONDS) & (moved < STOP_METRES)
    return np.r_[False, (np.maximum.accumulate(np.where(stays, later, 0)) > fixes)[:-1]]
