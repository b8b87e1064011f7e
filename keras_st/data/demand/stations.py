"""The trips' own stations: their ids, their other spellings, and docks that have only a position."""

import numpy as np
import pandas as pd

from keras_st.data.demand.columns import NAME_ROLES
from keras_st.data.demand.limits import check_size
from keras_st.data.demand.places import STATION_REACH, UNIT
from keras_st.data.earth import to_metres
from keras_st.data.tables import LoadedTable, own_ids
from keras_st.data.tables.engine import DuckDBSession
from keras_st.errors import InputError

MIN_DOCK_TRIPS = 20
SAME_SPOT = 2  # Metres.
DOCK_ID = r"-?\d+\.\d+ -?\d+\.\d+"


def ids_by_name(table: LoadedTable, ends: list[str]) -> dict[str, str]:
    """Each station's id by its name, if some column has only the names and another the ids."""
    sides = [(part, end) for part in range(len(table.parts)) for end in ends]
    named = [
        NAME_ROLES[f"{end}region_name"].candidates([table.column(f"{end}region", p) or ""])
        for p, end in sides
    ]
    paired = [(p, end) for (p, end), by_name in zip(sides, named, strict=True) if not by_name]
    if not any(named) or not paired:
        return {}
    selects = table.select([f"{end}{role}" for end in ends for role in ("region", "region_name")])
    pairs = " UNION ALL ".join(
        f"SELECT {end}region AS id, {end}region_name::VARCHAR AS name FROM ({selects[part]})"
        for part, end in paired
    )
    found = table.engine.frame(f"SELECT name, id FROM ({pairs}) GROUP BY ALL ORDER BY count(*), id").dropna()
    return dict(zip(found["name"], found["id"], strict=True))


def station_ends(engine: DuckDBSession, trips: str, ends: list[str]) -> pd.Series:
    """By id, where it is seen: 1 at the start of trips, 2 at their end, 3 at both."""
    seen = " UNION ALL ".join(
        f"SELECT DISTINCT {end}region AS id, {bit} AS side FROM ({trips})" for bit, end in enumerate(ends, 1)
    )
    found = engine.frame(f"SELECT id, bit_or(side) AS side FROM ({seen}) WHERE id IS NOT NULL GROUP BY id")
    check_size(regions=len(found))
    return found.set_index("id")["side"]


def check_ends_match(table: LoadedTable, sides: pd.Series) -> None:
    """Refuse trips that start at numbers and end at names, or the reverse."""
    numbered = sides.index.str.fullmatch(r"[\d.]+")
    starts, ends = numbered[sides == 1], numbered[sides == 2]
    if len(starts) and len(ends) and 3 not in sides.to_numpy() and abs(starts.mean() - ends.mean()) > 0.9:
        raise InputError(
            f"In {table.label}, trips start at ids such as {sides.index[sides == 1][0]!r} but end at "
            f"{sides.index[sides == 2][0]!r}, and nothing links the two. Name two columns of one kind with "
            "columns={'region': ..., 'end_region': ...}, or leave out drop-offs with {'end_time': None}."
        )


def median_positions(engine: DuckDBSession, seen: str) -> pd.DataFrame:
    """`lat` and `lon` by id, from SQL with the columns `id`, `y` and `x`."""
    medians = [
        engine.frame(f"""
            SELECT id, min({axis}) FILTER (2 * so_far >= total) * {UNIT}::DOUBLE AS {name} FROM (
                SELECT id, {axis}, sum(count({axis})) OVER (PARTITION BY id ORDER BY {axis}) AS so_far,
                    sum(count({axis})) OVER (PARTITION BY id) AS total
                FROM ({seen}) WHERE id IS NOT NULL GROUP BY id, {axis})
            GROUP BY id""").set_index("id")
        for axis, name in (("y", "lat"), ("x", "lon"))
    ]
    return pd.concat(medians, axis=1).round(7)


def respellings(stations: pd.DataFrame) -> dict[str, str]:
    """The ids that a spreadsheet has made of others, as "5329.1" of "5329.10", with their originals.

    So are names whose accents are stored another way.
    `stations` has, by id, `lat`, `lon`, `side` as in `station_ends`, and whether it is `known` already.
    """
    by_letters = stations.sort_values("known", ascending=False).index.to_series()
    composed = by_letters.groupby(by_letters.str.normalize("NFC")).transform("first")
    found = composed[(composed != by_letters) & ~stations["known"].reindex(composed.index)].to_dict()
    stations = stations[stations.index.str.fullmatch(r"\d{1,15}(\.\d{1,9})?")]
    stations = stations.assign(number=stations.index.astype(float), length=stations.index.str.len())
    twins = stations[stations.duplicated("number", keep=False)].sort_values(
        ["known", "length"], ascending=False
    )
    for _, group in twins.groupby("number"):
        original, *others = group.itertuples()
        for other in (other for other in others if not other.known):
            apart = np.hypot(*np.diff(_metres(group.loc[[original.Index, other.Index]]), axis=0)[0])
            # "007" and "7" may be two stations, unless one has replaced the other.
            alike = original.Index.partition(".")[0] == other.Index.partition(".")[0] or not original.side
            never_together = np.isnan(apart) and alike and not original.side & other.side
            if never_together or apart <= (STATION_REACH if alike else SAME_SPOT):
                found[other.Index] = original.Index
    return found


def as_regions(stations: pd.DataFrame, text: bool) -> pd.DataFrame:
    """A table of `id`, `lat` and `lon`, in the order of the ids."""
    regions = stations[["lat", "lon"]].rename_axis("id").reset_index()
    regions["id"] = regions["id"] if text else own_ids(regions["id"])
    order = regions.assign(number=pd.to_numeric(regions["id"], "coerce")).sort_values(["number", "id"]).index
    return regions.loc[order].reset_index(drop=True)


def docks(engine: DuckDBSession, trips: str, known: pd.DataFrame | None = None) -> pd.DataFrame:
    """Stations for trips that name none: the spots where many start, away from any `known` ones.

    Positions rounded to two decimals are no docks: bike systems blur free-floating rides so.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    blur = round(0.01 / UNIT)
    found = engine.frame(f"""
        SELECT y, x, count(y + 0::BIGINT + x) AS n FROM ({trips}) WHERE y % {blur} != 0 OR x % {blur} != 0
        GROUP BY ALL HAVING n >= {MIN_DOCK_TRIPS // 4} ORDER BY ALL""")
    found = found.assign(lat=found["y"].mul(UNIT).round(7), lon=found["x"].mul(UNIT).round(7))
    if len(found):
        tree = KDTree(_metres(found))
        _, spots = connected_components(
            tree.sparse_distance_matrix(tree, SAME_SPOT, output_type="coo_matrix")
        )
        trips_at = found.groupby(spots)["n"]
        found = found.loc[np.sort(trips_at.idxmax()[trips_at.sum() >= MIN_DOCK_TRIPS])]
    if known is not None and len(found):
        points = _metres(pd.concat([known, found]))
        found = found[KDTree(points[: len(known)]).query(points[len(known) :])[0] > STATION_REACH]
    check_size(regions=len(found))
    ids = found["lat"].astype("str") + " " + found["lon"].astype("str")
    return found.assign(id=ids)[["id", "lat", "lon"]].reset_index(drop=True)


def _metres(places: pd.DataFrame) -> np.ndarray:
    return to_metres(places[["lon", "lat"]].to_numpy(float), places["lat"].max())
