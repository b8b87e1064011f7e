"""SQL that reads times as people write them, onto the local wall clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_st.data.tables.parts import SourceFile
from keras_st.data.tables.roles import plain_name
from keras_st.data.tables.zones import Clock, abbreviations, declared_clock, named_clock, parse_offset
from keras_st.data.timezones import is_timezone
from keras_st.errors import InputError

CLOCKS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%n", " %I:%M:%S %p", " %I:%M %p", " %I:%M:%S.%n %p", " %I %p", "")
NAMED_MONTHS = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
COMPACT = ("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%d", "%Y%m%d %H%M%S", "%Y%m%d %H:%M:%S")
ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[AP]M)?|T\d{6}) ?(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)( \d{4})?$"
DAY_OR_MONTH = r"^(?:[A-Za-z]+,? )?\s*(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
BARE_DATE = r"\d+[-/.]\w+[-/.]\d+|\d{5}(\.0)?|\d{8}"
EPOCH = r"1?\d{9}(\d{3})*(\.\d+)?"
EPOCH_SECONDS = (3e8, 2e9)  # 1979 to 2033. Above that, ten digits spell a year, month, day and hour.
SPREADSHEET_DAYS = (30_000, 60_000)
HOUR = "hour((of)?day)?|hr|hora|stunde|heure"
DATE_AND_CLOCK = (
    ("date", "time"),
    ("date", "hour"),
    ("day", "hour"),
    ("fecha", "hora"),
    ("datum", "uhrzeit"),
)


def siblings(header: Sequence[str], position: int) -> list[tuple[int, int]]:
    """The (date, time of day) pairs of columns whose names say that `position` is one of them."""
    plain = [plain_name(name) for name in header]
    pairs = [
        (i, plain.index(other))
        for (i, name), (date, clock) in product(enumerate(plain), DATE_AND_CLOCK)
        if date in name and (other := name.replace(date, clock)) in plain
    ]
    dates = [i for i, name in enumerate(plain) if re.search("date|dteday|datum|fecha", name)]
    if not pairs and len(dates) == 1:
        pairs = [(dates[0], i) for i, name in enumerate(plain) if re.fullmatch(HOUR, name)]
    return [pair for pair in pairs if position in pair]


@dataclass
class TimeColumn:
    """A part's column of times, or its column of dates and its column of times of day.

    Attributes:
        given_clock: The user's name for the clock that its naive times are on.
    """

    part: SourceFile
    positions: Sequence[int]
    given_clock: str | None = None

    def __post_init__(self) -> None:
        if len(self.positions) > 1:
            return
        for date, clock in siblings(self.part.header, self.positions[0]):
            if any(
                re.search(r"\d:\d|^\d{9}", re.sub(r"0?0:00(:00)?", "", v)) for v in self.part.sample(date)
            ):
                self.positions = [date] if self._is_clock(clock) else self.positions
            elif self._is_clock(clock):
                self.positions = [date, clock]
                return

    def _is_clock(self, position: int) -> bool:
        sample = self.part.sample(position)
        return 2 * sum(bool(re.match(r"\d\d?(:|\.0$| ?[apAP]|$)", value)) for value in sample) > len(sample)

    @property
    def typed(self) -> bool:
        return len(self.positions) == 1 and pa.types.is_temporal(self.part.type(self.positions[0]))

    @property
    def text(self) -> str:
        first, *clock = (f"c{position}::VARCHAR" for position in self.positions)
        if not clock:
            return first
        hour = rf"regexp_replace(trim({clock[0]}), '^(\d\d?)(\.0)?$', '\1:00')"
        return rf"regexp_replace({first}, '[ T]0?0:00(:00)?$', '') || ' ' || {hour}"

    @property
    def sample(self) -> list[str]:
        return self.part.sample(self.positions[0])

    @property
    def as_written(self) -> bool:
        """LibCity's files, and columns called local, put a UTC mark on local times."""
        names = [plain_name(name) for name in self.part.header]
        return bool({"dynaid", "extid"} & set(names)) or "local" in names[self.positions[0]]

    @property
    def zone(self) -> str | None:
        """The zone that the column itself names."""
        if self.typed:
            declared = getattr(self.part.type(self.positions[0]), "tz", None)
            return declared if declared and is_timezone(declared) else None
        utc = rf".*:\d\d(\.\d+)? ?(Z|UTC|GMT|\+00(:?00)?)( \d{{4}})?|{EPOCH}"
        stamped = [bool(re.fullmatch(utc, value)) for value in self.sample]
        if 10 * sum(stamped) > 9 * len(stamped) and not self.as_written:
            return "UTC"
        return clock if isinstance(clock := self.clock(None), str) else None

    @property
    def is_epoch(self) -> bool:
        return any(re.fullmatch(EPOCH, value) for value in self.sample[:1])

    @property
    def offset(self) -> timedelta | None:
        """The offset from UTC of the first stamp, unless it is none."""
        stamp = None if self.typed else re.search(ZONE, next(iter(self.sample), ""))
        return parse_offset(stamp[2]) or None if stamp else None

    def clock(self, timezone: str | None) -> Clock | None:
        """The clock that naive times are declared to be on. Bare dates are days, whatever the clock."""
        if self.given_clock:
            return named_clock(self.given_clock, timezone)
        if len(self.positions) == 1 and all(re.fullmatch(BARE_DATE, value) for value in self.sample):
            return None
        name = " ".join(self.part.header[position] for position in self.positions)
        return declared_clock(name, [] if self.as_written else self.part.layout.titles, timezone)

    def sql(self, timezone: str | None, dayfirst: bool | None) -> str:
        """The local time. With no `timezone`, a stamp with an offset keeps the clock it was written in."""
        column, zone = f"c{self.positions[0]}", self.part.engine.bind(timezone)
        clock = self.clock(timezone)

        def local(utc: str) -> str:
            return utc if timezone in (None, "UTC") else f"timezone({zone}, to_timestamp(epoch({utc})))"

        def naive(time: str) -> str:
            if timezone is None or clock in (None, timezone):
                return time
            if isinstance(clock, timedelta):
                return local(f"({time} - to_seconds({clock.total_seconds():.0f}))")
            if clock != "UTC":
                time = f"make_timestamp(epoch_us(timezone({self.part.engine.bind(clock)}, {time})))"
            return local(time)

        if self.typed:
            declared = getattr(self.part.type(self.positions[0]), "tz", None)
            if not declared:
                return naive(f"TRY_CAST({column} AS TIMESTAMP)")
            offset = 0 if timezone else pd.Timestamp(0, tz=declared).utcoffset().total_seconds()
            return local(f"make_timestamp(epoch_us({column}) + {offset * 1e6:.0f})")
        text = self.text
        if dayfirst is None and any(re.match(DAY_OR_MONTH, value) for value in self.sample):
            dayfirst = False  # Every day has its month's number.
        written = _written_sql(text, dayfirst)
        spelt = naive(written)
        if timezone and not self.as_written:
            offset = f"coalesce({_offset_sql(text)}, {_abbreviation_sql(text, timezone)})"
            spelt = f"CASE WHEN {offset} IS NULL THEN {spelt} ELSE {local(f'{written} - {offset}')} END"
        number = f"TRY_CAST({text} AS DOUBLE)"
        epoch = _epoch_sql(number)
        serial = f"""CASE WHEN {number} BETWEEN {SPREADSHEET_DAYS[0]} AND {SPREADSHEET_DAYS[1]}
            THEN TIMESTAMP '1899-12-30' + to_seconds(round({number} * 86400)) END"""
        quick = [naive(sql) for sql in self._quick_sql(dayfirst)]
        readings = [*quick, epoch if self.as_written else local(epoch), spelt, naive(f"({serial})")]
        return f"coalesce({', '.join(readings)})"

    def _quick_sql(self, dayfirst: bool | None) -> list[str]:
        """The first row's own format, tried first because it is many times quicker than the rest."""
        order = "%d/%m/%Y" if dayfirst else "%m/%d/%Y"
        dates = ["%Y-%m-%d", "%Y/%m/%d", order, order.replace("/", "."), order.replace("/", "-")]
        formats = [date + clock for date, clock in product(dates, CLOCKS)] + ["%Y-%m-%dT%H:%M:%S"]
        for value, form in product(self.sample[:1] if len(self.positions) == 1 else [], formats):
            try:
                datetime.strptime(value, form.replace("%n", "%f"))
            except ValueError:
                continue
            return [f"try_strptime({self.text}, '{form}')::TIMESTAMP"]
        return []


def _written_sql(text: str, dayfirst: bool | None) -> str:
    """The clock as written, in any spelling, once the zone, weekday and punctuation are gone."""
    bare = f"regexp_replace(upper(trim({text})), '{ZONE}', '\\1\\3')"
    for pattern, replacement in (
        (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", ""),
        (r" ([A-Z]{1,2}[SDE]T|MES?Z|[ECMP]T)$", ""),
        (r"(\d)(ST|ND|RD|TH)\b", r"\1"),
        (r"(\d) ?([AP])\.?M\.?$", r"\1 \2M"),
        (r"(\d)(?:T| AT )(\d)", r"\1 \2"),
        ("[-/.,年月日\\s\u00a0\u202f]+", " "),
    ):
        bare = f"regexp_replace({bare}, '{pattern}', '{replacement}', 'g')"
    order = "%d %m" if dayfirst else "%m %d"
    numbered = [] if dayfirst is None else [f"{order} %y", f"{order} %Y"]
    dates = (*numbered, "%Y %m %d", *NAMED_MONTHS)
    formats = [date + clock.replace(".", " ") for date, clock in product(dates, CLOCKS)]
    formats += ["%b %d %H:%M:%S %Y", *COMPACT]
    # Digits alone are a time only at the lengths of the compact formats, and in a likely century.
    compact = rf"regexp_full_match({text}, '(19|20)\d{{6}}(\d\d)*')"
    digits = rf"regexp_full_match({text}, '\d+(\.\d*)?') AND NOT {compact}"
    parsed = f"try_strptime(trim({bare}), {formats})::TIMESTAMP"
    return f"CASE WHEN NOT ({digits}) THEN {parsed} END"


def _offset_sql(text: str) -> str:
    zone = f"nullif(regexp_extract(upper(trim({text})), '{ZONE}', 2), '')"
    hours, minutes = (
        rf"coalesce(TRY_CAST(regexp_extract({zone}, '[+-](\d\d??):?(\d\d)?$', {group}) AS INTEGER), 0)"
        for group in (1, 2)
    )
    return f"to_minutes((1 - 2 * contains({zone}, '-')::INTEGER) * (60 * {hours} + {minutes}))"


def _abbreviation_sql(text: str, timezone: str) -> str:
    """The offset of a stamp that ends in "EST" or the like, which is not the wall clock in July."""
    cases = (
        f"WHEN '{name}' THEN {offset.total_seconds():.0f}" for name, offset in abbreviations(timezone).items()
    )
    return f"to_seconds(CASE regexp_extract(upper(trim({text})), '[A-Z]{{3,4}}$') {' '.join(cases)} END)"


def _epoch_sql(number: str) -> str:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    low, high = EPOCH_SECONDS
    units = " ".join(
        f"WHEN {number} BETWEEN {low * unit:e} AND {high * unit:e} THEN {number} * {1e6 / unit:e}"
        for unit in (1, 1e3, 1e6, 1e9)
    )
    return f"make_timestamp((CASE {units} END)::BIGINT)"


def settle_dayfirst(columns: Sequence[TimeColumn]) -> bool | None:
    """Whether 01/02/2024 is in February, as the data itself shows. None if nothing hangs on it.

    A day above 12 shows it. So do records that run on through midnight in one reading, and would stop
    for a month each night in the other.
    """
    unclear = [c for c in columns if not c.typed and any(re.match(DAY_OR_MONTH, v) for v in c.sample)]
    if not unclear:
        return None
    engine, label = unclear[0].part.engine, unclear[0].part.label
    hourly = [
        engine.frame(f"SELECT min({c.text}) AS text FROM {c.part.scan} GROUP BY split_part({c.text}, ':', 1)")
        for c in unclear
    ]
    texts = pd.concat(hourly)["text"].astype("str").sort_values(ignore_index=True)
    first, second, year = (number.astype(float) for _, number in texts.str.extract(DAY_OR_MONTH).items())
    if first.min() > 12 and year.max() < 100 and year.nunique() > first.nunique():
        raise InputError(
            f"{label} has dates such as {texts[year.notna()].iloc[0]!r}, which may begin with the year. "
            "Write the year in full; or, if it comes last, pass dayfirst=True or dayfirst=False."
        )
    day_first = texts[first.between(13, 31) & second.between(1, 12)]
    month_first = texts[second.between(13, 31) & first.between(1, 12)]
    if len(day_first) and len(month_first):
        raise InputError(
            f"{label} has both {day_first.iloc[0]!r} and {month_first.iloc[0]!r}. "
            "Write its dates one way, or say which is right with dayfirst=."
        )
    differing = texts[year.notna() & (first != second)]
    if len(day_first) or len(month_first):
        return bool(len(day_first))
    if differing.empty:
        return None
    readings = ", ".join(_written_sql("text", dayfirst) for dayfirst in (False, True))
    times = engine.frame(f"SELECT {readings} FROM {engine.register(texts.to_frame())}")
    month_runs, day_runs = (_runs_on(reading) for _, reading in times.items())
    if month_runs == day_runs:
        raise InputError(
            f"{label} has dates such as {differing.iloc[0]!r}, and none shows whether the day or the month "
            "comes first. Pass dayfirst=True or dayfirst=False."
        )
    return day_runs


def _runs_on(times: pd.Series) -> bool:
    """Whether most days' last record is followed by another within 20 hours."""
    days = times.groupby(times.dt.date).agg(["min", "max"])
    nights = days["min"].to_numpy()[1:] - days["max"].to_numpy()[:-1]
    return bool(2 * (nights < np.timedelta64(20, "h")).sum() > len(nights))
