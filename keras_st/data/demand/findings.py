"""Checks on a finished count, for what would otherwise be a silent misreading."""

import numpy as np
import pandas as pd

from keras_st.data.clock import DAY_MINUTES, from_minutes
from keras_st.data.demand.counting import Trips
from keras_st.data.demand.period import Period, Timeline
from keras_st.data.demand.places import UNIT
from keras_st.data.demand.plan import Map
from keras_st.data.tables import LoadedTable
from keras_st.errors import InputError, some

NIGHT = range(2, 7)  # Hours.


def nothing_kept(table: LoadedTable, trips: Trips, period: Period, regions: Map) -> InputError:
    reasons = "; ".join(f"{n:,} {why}" for why, n in trips.dropped.items() if n)
    message = f"No row of {table.label} is left to count: {reasons}."
    if not trips.dropped.get(regions.locator.outside):
        return InputError(f"{message} Check columns=, start=, end= and missing=.")
    if regions.locator.join:
        return InputError(
            f"{message} Its ids are like {some(strangers(trips, period, regions))}, the regions' like "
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


def strangers(trips: Trips, period: Period, regions: Map) -> list[str]:
    """The trips' ids that are no region's, the busiest first."""
    join, index = (sql.format(end="") for sql in (regions.locator.join, regions.locator.index))
    found = trips.engine.frame(f"""SELECT region FROM ({trips.during(period)}) {join}
        WHERE {index} IS NULL AND region IS NOT NULL GROUP BY region ORDER BY count(*) DESC, region""")
    return found["region"].tolist()


def check_not_weekly(table: LoadedTable, run: Timeline, counted: bool) -> None:
    """Refuse times that are weeks or months apart, which would read as single days among unknown ones."""
    gaps = np.diff(run.minutes) / DAY_MINUTES
    if not len(gaps) or run.spacing < DAY_MINUTES or not (counted or run.rows.min() >= 12):
        return
    if gaps.min() >= 7 or (len(gaps) > 2 and gaps.min() == gaps.max() > 1):
        raise InputError(
            f"The times in {table.label} are {gaps.min():.0f} days apart or more, as in weekly or monthly "
            "totals. A step can be at most a day: give daily or finer counts."
        )


def were_local(table: LoadedTable, timeline: Timeline) -> bool:
    """Whether stamps that were moved from UTC to the positions' zone were on the city's clock already.

    Whole dates are. So are epoch numbers whose night, unmoved, falls where a night should.
    """
    if table.moved_from is None:
        return False
    local = pd.DatetimeIndex(from_minutes(timeline.minutes))
    utc = local.tz_localize(table.timezone, np.ones(len(local), bool), "shift_forward").tz_convert(None)
    if len(utc) > 1 and (utc == utc.normalize()).all() and (utc != local).any():
        return True
    far_off = abs(local[0] - utc[0]) >= pd.Timedelta(hours=4)
    return table.moved_from == "epoch" and far_off and _sleeps(utc, timeline) and not _sleeps(local, timeline)


def _sleeps(times: pd.DatetimeIndex, timeline: Timeline) -> bool:
    """Whether, on this clock, there are trips round the day and far fewer in the small hours."""
    hours = np.bincount(times.hour, timeline.amounts, 24)
    around = hours + np.roll(hours, 1) + np.roll(hours, -1)
    return bool(around.min() > 10 and around.argmin() in NIGHT and around.min() < 0.6 * around.mean())
