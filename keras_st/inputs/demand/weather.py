"""Which weather readings a model may believe. A stale or impossible one is unknown, and reads as the mean."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import MINUTE
from keras_st.errors import InputError

# A reading goes stale after this many of the usual gaps between readings, within these minutes.
STALE_GAPS = 3
SHORTEST_LIFE, LONGEST_LIFE = 6 * 60, 3 * 24 * 60
# How many widths of its fitted range a reading may lie outside it.
STRAY_READING = 5
# A whole column may lie one width outside a range of this many days, and further outside one of fewer.
SETTLED_DAYS = 28
# An amount, such as rain, is mostly zero and has no such upper end.
STRAY_AMOUNT = 200
FEWEST_TO_REFUSE = 3


class Range(NamedTuple):
    """The lowest and highest of a column's fitted readings, and the days that those span."""

    low: float
    high: float
    is_amount: bool
    days: float = SETTLED_DAYS

    @classmethod
    def of(cls, readings: pd.Series, trim: float = 0) -> Self:
        low, high = readings.quantile([trim, 1 - trim])
        return cls(float(low), float(high), bool(low == 0 and (readings == 0).mean() > 0.1), _days(readings))

    def near(self, readings: pd.Series, widths: float) -> pd.Series:
        width = self.high - self.low
        above = STRAY_AMOUNT if self.is_amount else widths
        return readings.between(self.low - widths * width, self.high + above * width)

    def widened(self, readings: pd.Series) -> Self:
        believed = [self.low, self.high, *readings[self.near(readings, STRAY_READING)]]
        days = max(self.days, _days(readings))
        return self._replace(low=float(min(believed)), high=float(max(believed)), days=days)

    def refuses(self, readings: pd.Series) -> bool:
        widths = np.clip(np.sqrt(SETTLED_DAYS / self.days), 1, STRAY_READING)
        return len(readings) >= FEWEST_TO_REFUSE and not self.near(readings, widths).any()


def _days(readings: pd.Series) -> float:
    return max(readings.index.normalize().nunique(), 1)


def fitted_readings(weather: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that vary, without the readings that lie impossibly far from the bulk of them."""
    columns = {}
    for name, column in weather.items():
        readings = column[np.isfinite(column)]
        bulk = Range.of(readings, trim=0.02)
        readings = readings[bulk.near(readings, STRAY_READING)] if bulk.high > bulk.low else readings
        if readings.nunique() > 1:
            columns[str(name)] = readings
    return columns


def life_of(weather: pd.DataFrame) -> int:
    """The minutes for which one of these readings is current."""
    gaps = np.diff(weather.index) / MINUTE
    return int(np.clip(STALE_GAPS * np.median(gaps) if len(gaps) else np.inf, SHORTEST_LIFE, LONGEST_LIFE))


def believed(column: pd.Series, fitted: Range | None) -> pd.Series:
    """The readings of `column` that are possible. One that is wholly out of range has other units."""
    readings = column.dropna()
    if fitted is None:
        return readings
    if fitted.refuses(readings):
        raise InputError(
            f"The weather's {column.name!r} runs from {readings.min():g} to {readings.max():g}, but the "
            f"model was fitted on {fitted.low:g} to {fitted.high:g}. Give it in the same units."
        )
    return readings[fitted.near(readings, STRAY_READING)]


def held(columns: dict[str, pd.Series], means: dict[str, float], life: int) -> pd.DataFrame:
    """One table, in which each reading lasts until the next or for `life` minutes, and then the mean does."""
    lasting = {}
    for name, readings in columns.items():
        ends = readings.index + life * MINUTE
        lapses = ends[:-1][ends[:-1] < readings.index[1:]].append(ends[-1:])
        lasting[name] = pd.concat([readings, pd.Series(means[name], lapses)])
    return pd.concat(lasting, axis=1, sort=True).sort_index().ffill().fillna(means)
