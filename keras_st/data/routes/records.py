"""Trips of one row each, laid on a map: two ends and two times, or a polyline."""

from dataclasses import replace

import numpy as np
import pandas as pd

from keras_st.data.earth import to_metres
from keras_st.data.report import Report, RowFilter
from keras_st.data.routes.assembly import MAX_LINK_SECONDS, Laid, NoTripError
from keras_st.data.routes.lines import line_points
from keras_st.data.routes.ragged import spread, starts_of
from keras_st.data.routes.roads import MAX_ROUTE_LINKS, Roads
from keras_st.data.routes.router import REACH_METRES, Router, junctions_of
from keras_st.data.routes.routes import Evidence

KMH = (1, 200)  # The mean speeds that a trip can have.
ENDS = ["lon", "lat", "end_lon", "end_lat"]


def from_ends(records: pd.DataFrame, roads: Roads) -> Laid:
    """Each trip on the path that is fastest in free flow, between the junctions nearest its ends."""
    sieve = _timed(records, ENDS)
    ends = junctions_of(roads).nearest(sieve.frame[ENDS].to_numpy(float).reshape(-1, 2, 2))
    sieve.frame = sieve.frame.assign(origin=ends[:, 0], destination=ends[:, 1])
    sieve.drop(f"an end over {REACH_METRES:,} m from any road", ends.min(1) == 0)
    sieve.drop("both ends at one junction", (sieve.frame["origin"] == sieve.frame["destination"]).to_numpy())
    sizes, links = Router(roads, roads.free_flow).paths(sieve.frame[["origin", "destination"]].to_numpy())
    trip = np.repeat(sieve.frame.index, sizes)
    metres = np.bincount(spread(sizes)[0], roads.metres[links], len(sizes))
    sieve.frame = sieve.frame.assign(metres=metres)
    sieve.drop(f"no path of at most {MAX_ROUTE_LINKS:,} links", (sizes == 0) | (sizes > MAX_ROUTE_LINKS))
    _drop_impossible(sieve)

    kept = np.isin(trip, sieve.frame.index)
    trip, links = trip[kept], links[kept]
    rows = sieve.frame.filter(["time", "seconds", "driver"]).loc[trip].reset_index(drop=True)
    cost = pd.Series(roads.free_flow[links])
    rows["seconds"] *= cost / cost.groupby(trip).transform("sum")
    rows = rows.assign(
        trip=trip, seq=rows.groupby(trip).cumcount(), link=roads.ids.values[links - 1], evidence=Evidence.ENDS
    )
    return Laid(rows, _ids(records), _report(records, sieve))


def from_polylines(records: pd.DataFrame, roads: Roads, every: pd.Timedelta | None) -> Laid:
    """Each trip matched to the map. Its points are fixes `every` so often, or else only its shape."""
    from keras_st.data.routes.traces import match_traces

    lines = records["path"].map(line_points)
    records = records.assign(path=lines.map(np.ndarray.tobytes), points=lines.map(len))
    sieve = _timed(records, [], has_seconds=every is None)
    sieve.drop("fewer than two readable points", sieve.frame["points"].to_numpy() < 2)
    _report(records, sieve)
    trips = sieve.frame
    degrees, sizes = np.concatenate(lines[trips.index].tolist()), trips["points"].to_numpy()
    degrees, (row, seq) = roads.oriented(degrees), spread(sizes)
    steps = np.r_[0, np.hypot(*to_metres(np.diff(degrees, axis=0), degrees[1:, 1]).T)] * (seq > 0)
    along = np.cumsum(steps) - np.cumsum(steps)[starts_of(sizes)][row]
    metres = np.bincount(row, steps)
    if every is None:
        seconds = along * (trips["seconds"].to_numpy() / np.maximum(metres, 1))[row]
        sieve.frame = trips.assign(metres=metres)
        _drop_impossible(sieve)
    else:
        seconds = seq * every.total_seconds()
    fixes = trips.filter(["time", "driver"]).iloc[row].reset_index(names="trip")
    fixes = fixes.assign(time=fixes["time"] + pd.to_timedelta(seconds.round(3), "s"))
    fixes[["lon", "lat"]] = degrees
    _report(records, sieve)
    laid = match_traces(fixes[fixes["trip"].isin(sieve.frame.index)], roads, timed=every is not None)
    sieve.drop("no whole link of the map on its line", ~sieve.frame.index.isin(laid.ids[laid.rows["trip"]]))
    return replace(laid, ids=_ids(records)[laid.ids], report=_report(records, sieve), tail=None)


def _timed(records: pd.DataFrame, needed: list[str], has_seconds: bool = True) -> RowFilter:
    sieve = RowFilter(records)
    needed = [*needed, "time", *["seconds"] * has_seconds]
    sieve.drop("blank or unreadable value", records[needed].isna().any(axis=1).to_numpy())
    sieve.drop("repeated row", sieve.frame.duplicated().to_numpy())
    if has_seconds:
        sieve.drop("an arrival that is not after the departure", sieve.frame["seconds"].to_numpy() <= 0)
        sieve.drop("a time of over a day", sieve.frame["seconds"].to_numpy() > MAX_LINK_SECONDS)
    return sieve


def _drop_impossible(sieve: RowFilter) -> None:
    speed = 3.6 * sieve.frame["metres"] / sieve.frame["seconds"]
    sieve.drop("an impossible speed, outside {} to {} km/h".format(*KMH), ~speed.between(*KMH).to_numpy())


def _ids(records: pd.DataFrame) -> pd.Index:
    """Each row's own id, or else its number."""
    return pd.Index(records["trip"].array) if "trip" in records else records.index


def _report(records: pd.DataFrame, sieve: RowFilter) -> Report:
    """The account so far, which must leave a trip."""
    report = Report(len(records), sieve.dropped)
    if not report.kept:
        raise NoTripError(report)
    return report
