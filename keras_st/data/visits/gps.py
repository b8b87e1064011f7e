"""From GPS fixes to stays, and from stays to places."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from keras_st.data.clock import MINUTE, Duration, duration
from keras_st.data.earth import EARTH_KM
from keras_st.data.ids import Ids
from keras_st.data.tables.sources import readable
from keras_st.data.visits.visits import Visits, changes
from keras_st.errors import InputError, require, warn

TRACKS = (".gpx", ".plt")
PLT_COLUMNS = ("lat", "lon", "zero", "feet", "days", "date", "clock")
PLT_TITLE_LINES = 6
STAY_POSITION = ["stay_lat", "stay_lon"]


def is_track(file: Path) -> bool:
    return file.suffix.lower() in TRACKS


def read_tracks(files: Sequence[Path]) -> pd.DataFrame:
    """The files' fixes, in UTC. Their folder names the user; in GeoLife, that above `Trajectory`."""
    pieces = []
    for file in files:
        folder = file.absolute().parent
        with readable(str(file)):
            fixes = _read_gpx(file) if file.suffix.lower() == ".gpx" else _read_plt(file)
        pieces.append(fixes.assign(user=(folder.parent if folder.name == "Trajectory" else folder).name))
    return pd.concat(pieces, ignore_index=True)


def _read_gpx(file: Path) -> pd.DataFrame:
    points = require("geopandas", "geo").read_file(file, layer="track_points", columns=["time"])
    times = pd.to_datetime(points["time"], utc=True)
    return pd.DataFrame({"time": times, "lat": points.geometry.y, "lon": points.geometry.x})


def _read_plt(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file, skiprows=PLT_TITLE_LINES, names=PLT_COLUMNS, dtype={"date": str, "clock": str})
    times = pd.to_datetime(rows["date"] + " " + rows["clock"], format="ISO8601", utc=True, errors="coerce")
    return rows[["lat", "lon"]].assign(time=times)


def to_stays(
    frame: pd.DataFrame, radius: float, min_stay: Duration, max_gap: Duration
) -> tuple[pd.DataFrame, dict[str, int]]:
    """One visit for each stay, with its `end` and its own position, and the other fixes by reason."""
    if not isinstance(radius, Real | float) or not radius >= 1:
        raise InputError(f"stay_radius must be metres, from 1 up, not {radius!r}.")
    columns = ["user", "time", "lat", "lon"]
    known = frame.reindex(columns=["user"], fill_value=0).join(frame[columns[1:]]).dropna()
    fixes = known.sort_values(columns).drop_duplicates(["user", "time"], ignore_index=True)
    if fixes.empty:
        raise InputError("No fix has a user, a time and coordinates. Check those columns.")
    silent = (fixes["time"].diff() > duration(max_gap, "max_gap")).to_numpy()
    fixes["track"] = (changes(fixes, "user") | silent).cumsum()
    fixes["stay"] = _stay_numbers(fixes, radius, duration(min_stay, "min_stay"))
    if fixes["stay"].isna().all():
        fixes["stay"] = _track_ends(fixes, f"Nobody stays within {radius:g} m for {min_stay}")
    stays = fixes.groupby("stay").agg(
        user=("user", "first"),
        time=("time", "min"),
        lat=("lat", "median"),
        lon=("lon", "median"),
        end=("time", "max"),
    )
    stays = stays.sort_values(["time", "user"], ignore_index=True)
    stays.insert(2, "place", _place_numbers(stays, radius))
    stays[STAY_POSITION] = stays[["lat", "lon"]]
    stays[["lat", "lon"]] = stays.groupby("place")[["lat", "lon"]].transform("median")
    dropped = {
        "no user, time or position": len(frame) - len(known),
        "duplicate fix": len(known) - len(fixes),
        "on the move": int(fixes["stay"].isna().sum()),
        "further fix of a stay": int(fixes["stay"].count()) - len(stays),
    }
    return stays, {reason: count for reason, count in dropped.items() if count}


def renamed(visits: Visits, codes: np.ndarray, known: Ids) -> Visits:
    """`visits` with their places under the `known` ids, given the code of each stay's place, or 0 for none.

    A stay with none joins those that the reader put it with, or else gets a number that is not taken.
    """
    found = visits.frame["place"].to_numpy()
    matched = pd.Series(np.where(codes > 0, codes, np.nan))
    codes = matched.fillna(matched.groupby(found).transform("min")).fillna(0).to_numpy(int, copy=True)
    new, numbers = codes == 0, pd.to_numeric(known.values, errors="coerce")
    distinct, order = np.unique(found[new], return_inverse=True)
    codes[new] = len(known) + 1 + order
    first = int(numbers[numbers < 2**52].max()) + 1 if (numbers < 2**52).any() else 0
    ids = known.extended(np.arange(first, first + len(distinct))).values
    return replace(visits, frame=visits.frame.assign(place=ids.take(codes - 1)))


def _stay_numbers(fixes: pd.DataFrame, radius: float, min_stay: pd.Timedelta) -> pd.Series:
    """Each fix's stay, by the sliding window of Li et al. (2008).

    Each unbroken track passes as a user of its own, since trackintel would discard a stay that a gap ends.
    """
    trackintel, geopandas = require("trackintel", "geo"), require("geopandas", "geo")
    columns = {"user_id": fixes["track"], "tracked_at": fixes["time"].dt.tz_localize("UTC")}
    points = geopandas.points_from_xy(fixes["lon"], fixes["lat"], crs="EPSG:4326")
    with warnings.catch_warnings(action="ignore"):
        labelled, _ = trackintel.Positionfixes(columns, geometry=points).generate_staypoints(
            dist_threshold=radius,
            time_threshold=min_stay / MINUTE,
            gap_threshold=np.ptp(fixes["time"]) / MINUTE + 1,
            include_last=True,
            exclude_duplicate_pfs=False,
        )
    # trackintel times a stay up to the first fix elsewhere, which makes one of every sparse fix on the move.
    times = fixes["time"].groupby(stays := labelled["staypoint_id"])
    return stays.where(times.transform("max") - times.transform("min") >= min_stay)


def _track_ends(fixes: pd.DataFrame, cause: str) -> pd.Index:
    """The first and the last fix of each track as stays. A lone fix is no track."""
    opens = changes(fixes, "track")
    ends = opens ^ np.roll(opens, -1)
    mend = "For short stops, lower min_stay=; for check-ins, to '0s', or name the place with columns=."
    if not ends.any():
        raise InputError(f"{cause}: every fix is further than max_gap= from the next. {mend}")
    warn(f"{cause}, so the visits are the ends of each track. {mend}")
    return fixes.index.where(ends)


def _place_numbers(stays: pd.DataFrame, radius: float) -> np.ndarray:
    """Stays within `radius` of each other share a place. Places are numbered by their first visit."""
    from sklearn.cluster import DBSCAN

    clusters = DBSCAN(radius / 1000 / EARTH_KM, min_samples=1, metric="haversine")
    return clusters.fit_predict(np.radians(stays[["lat", "lon"]].to_numpy()))
