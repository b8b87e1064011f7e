"""Checks on a finished count, for what would otherwise be a silent misreading."""

import numpy as np

from keras_st.data.demand.counting import Trips
from keras_st.data.demand.period import Period, Timeline
from keras_st.data.demand.places import UNIT
from keras_st.data.demand.plan import Map
from keras_st.data.tables import LoadedTable
from keras_st.errors import InputError, some


def nothing_kept(table: LoadedTable, trips: Trips, period: Period, regions: Map) -> InputError:
    reasons = "; ".join(f"{n:,} {why}" for why, n in trips.dropped.items() if n)
    message = f"No row of {table.label} is left to count: {reasons}."
    if not trips.dropped.get(regions.locator.outside):
        return InputError(f"{message} Check columns=, start=, end= and missing=.")
    if regions.locator.join:
        return InputError(
            f"{message} Its ids are like {strangers(trips, period, regions)}, the regions' like "
            f"{some(regions.regions['id'], 3)}. Match them with columns={{'region': ..., 'region_id': ...}}, "
            "or place trips by their coordinates with columns={'region': None}."
        )
    lat, lon = trips.engine.row(
        f"SELECT approx_quantile(y, 0.5), approx_quantile(x, 0.5) FROM ({trips.during(period)})"
    )
    centre = regions.regions[["lat", "lon"]].median()
    return InputError(
        f"{message} The trips lie around latitude {lat * UNIT:.2f}, longitude {lon * UNIT:.2f}, and the "
        f"regions around latitude {centre['lat']:.2f}, longitude {centre['lon']:.2f}. "
        "bounds= is (west, south, east, north); check that latitude and longitude are not swapped."
    )


def strangers(trips: Trips, period: Period, regions: Map) -> str:
    """The trips' ids that are no region's."""
    join, index = (sql.format(end="") for sql in (regions.locator.join, regions.locator.index))
    found = trips.engine.frame(f"""SELECT region FROM ({trips.during(period)}) {join}
        WHERE {index} IS NULL AND region IS NOT NULL GROUP BY region ORDER BY count(*) DESC, region""")
    return some(found["region"])


def check_not_counts(table: LoadedTable, run: Timeline, counts: np.ndarray) -> None:
    """Refuse to read as trips a table with one row per region and step, beside a column of numbers."""
    if run.spacing < 5 or counts.max() > 1:
        return
    filled = counts[..., 0][counts[..., 0].any(1)]
    if len(filled) < 3 or filled[:, filled.any(0)].mean() < 0.3:
        return
    part = table.parts[0]
    used = {name for names in table.columns.values() for name in names.split(" + ")}
    spare = [i for i, name in enumerate(part.header) if name and name not in used]
    numbers = [part.header[i] for i in spare if part.holds_numbers(i)]
    if numbers and len(spare) <= 4:
        raise InputError(
            f"{table.label} has one row per region and time, like a table of counts. If it is one, name the "
            f"counts: columns={{'count': {numbers[-1]!r}}}. If each row is a trip: columns={{'count': None}}."
        )
