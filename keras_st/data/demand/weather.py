"""Weather readings, by the time each became known."""

import re
from typing import Any

import pandas as pd

from keras_st.data.clock import DAY
from keras_st.data.tables import TIME, Role, Source, plain_name, read_table
from keras_st.errors import InputError

DATE = "date|day|datum|fecha"
ROLES = {
    "time": Role("time", f"local({TIME})|({TIME})local", f"({TIME}|valid|dt)(utc)?", DATE, required=True)
}
NOT_WEATHER = re.compile(
    r"station.?(id|no|number)?|(ext)?id|index|unnamed\d*|lat(itude)?|lon(gitude)?|elevation|year"
)


def read_weather(source: Source, timezone: str | None = None, **options: Any) -> pd.DataFrame:
    """The numeric columns of a table of readings, in order of the local time each became known.

    A daily summary is known in its day's last second. Readings with the same time are averaged, and a
    blank takes the reading before it. `options` are `columns`, `dayfirst` and `encoding`.
    """
    rows = read_table(source, ROLES, timezone=timezone, **options)
    if timezone is None and rows.timezone == "UTC":
        raise InputError("The weather is in UTC, but the city's time zone is unknown. Pass timezone=.")
    readings = _numbers(rows.frame.drop(columns="time"))
    times = rows.frame["time"]
    spacing = times.drop_duplicates().sort_values().diff().min()
    dated = re.fullmatch(DATE, plain_name(rows.columns["time"]))
    if spacing > DAY * 0.9 or (pd.isna(spacing) and dated):
        written = read_table(source, ROLES, timezone="UTC", **options).frame["time"]
        days = next((t for t in (times, written) if t.equals(t.dt.normalize())), None)
        times = times if days is None else days + DAY - pd.Timedelta(seconds=1)
    return readings.groupby(times).mean().ffill()


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that are mostly numbers: a station writes "T" for a trace of rain, or "M" for missing."""
    names = [
        name
        for name, column in table.items()
        if not NOT_WEATHER.fullmatch(plain_name(name))
        and (
            column.dtype.kind in "biuf"
            or column.dropna().astype("str").str.fullmatch(r" *[-−]?[\d.,]+ *").mean() > 0.5
        )
        and column.notna().any()
    ]
    if not names:
        raise InputError(f"The weather has no numeric column, only: {', '.join(table.columns) or 'times'}.")
    columns = {f"n{i}": name for i, name in enumerate(names)}
    numbers = read_table(table[names], dict.fromkeys(columns, Role("number")), columns=columns)
    return numbers.frame.rename(columns=columns)
