"""Rows to counts, in SQL, so that memory does not grow with the rows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from keras_st.data.demand.demand import MAX_COUNT
from keras_st.data.demand.overlaps import repeating_parts
from keras_st.data.demand.period import Period, Timeline
from keras_st.data.demand.places import UNIT, RegionAssigner
from keras_st.data.tables import LoadedTable
from keras_st.errors import InputError

WHOLE_CITY = "all"  # The id of a series that has no regions.
REPEATED = "repeated from another file"
BLANK = "count missing or negative"


class Trips:
    """The source, parsed once into a compact table that spills to disk.

    Its columns are `minute`, `y` and `x` or `region`, the same with `end_` in front, and the `counts`.

    Attributes:
        read: Rows in the source.
        dropped: Rows left out so far, by reason.
        dropped_ends: Drop-offs left out, by reason.
    """

    def __init__(self, table: LoadedTable, roles: Collection[str], counts: Sequence[str]) -> None:
        self.engine, self.roles, self.counts = table.engine, roles, counts
        self.ends = ["", "end_"] if "end_time" in roles else [""]
        parts = table.select(roles)
        # Grouping by ids needs room for its hash tables.
        self.engine.bound_memory(192 if {"trip_id", "user", "region", "row"} & set(roles) else 128)
        self._has_parts = len(parts) > 1 and not table.has("trip_id")
        for number, rows in enumerate(parts):
            into = "INSERT INTO parsed" if number else "CREATE TEMP TABLE parsed AS"
            fields = [*self._fields(), *[f"{number} AS part"] * self._has_parts]
            self.engine.run(f"{into} SELECT {', '.join(fields)} FROM ({rows})")
        self.read, ragged, timed = self.engine.row(
            "SELECT count(*), count(*) FILTER (ragged), count(minute) FROM parsed"
        )
        if not timed:
            raise InputError(_no_times(table, self.read, ragged))
        self.dropped = Counter(
            {"more fields than the header": ragged, "no readable time": self.read - timed - ragged}
        )
        self.dropped_ends: Counter[str] = Counter()
        self._rows = "SELECT * FROM parsed WHERE minute IS NOT NULL"
        self._valid = " AND ".join(["true", *(f'coalesce("{count}" >= 0, false)' for count in counts)])
        if counts:
            self._check_counts(table)
        if "trip_id" in roles:
            self._count_trips_once()

    def rename(self, ids: Mapping[str, str]) -> None:
        """Replace these ids of regions, at both ends."""
        if not ids:
            return
        names = self.engine.register(pd.DataFrame({"old": list(ids), "new": list(ids.values())}))
        new = ", ".join(f"coalesce({end}ids.new, {end}region) AS {end}region" for end in self.ends)
        joins = " ".join(f"LEFT JOIN {names} AS {end}ids ON {end}ids.old = {end}region" for end in self.ends)
        self._rows = f"SELECT trips.* REPLACE ({new}) FROM ({self._rows}) AS trips {joins}"

    def count_files_once(self) -> None:
        """Leave out the rows that one file repeats of another. Of two counts, the later file's stands."""
        if not self._has_parts:
            return
        place = ["y", "x"] if "lat" in self.roles and "region" not in self.roles else ["region"]
        key = f"hash({', '.join(end + field for end in self.ends for field in ('minute', *place))})"
        counts = "".join(f', "{count}"' for count in self.counts)
        telling = f'SELECT * FROM ({self._rows}) WHERE "{self.counts[0]}" > 0' if counts else self._rows
        pairs = repeating_parts(
            self.engine, telling, f"hash({key}{counts})" if counts else key, latest=bool(counts)
        )
        if pairs.empty:
            return
        originals = f"""SELECT copy, {key} AS key FROM ({self._rows})
            JOIN {self.engine.register(pairs)} ON part = original"""
        self.engine.run(f"""CREATE TEMP TABLE unrepeated AS SELECT * FROM ({self._rows})
            ANTI JOIN ({originals}) ON part = copy AND {key} = key""")
        self.dropped[REPEATED] = self.engine.row(
            f"SELECT (SELECT count(*) FROM ({self._rows})) - count(*) FROM unrepeated"
        )[0]
        self._rows = "SELECT * FROM unrepeated"

    def _check_counts(self, table: LoadedTable) -> None:
        for count in self.counts:
            if (largest := self.engine.row(f'SELECT max("{count}") FROM parsed')[0] or 0) > MAX_COUNT:
                raise InputError(
                    f"Column {table.columns[count]!r} of {table.label} has {largest:g}, but a count can be "
                    f"at most {MAX_COUNT:g}. Leave an unknown count blank."
                )

    def _fields(self) -> list[str]:
        def minute(time: str) -> str:
            return f"floor(epoch_us({time}) / 6e7)::INTEGER"

        fields = ["ragged", *(f'"{count}"' for count in self.counts)]
        for end in self.ends:
            fields.append(f"{minute(end + 'time')} AS {end}minute")
            if f"{end}lat" in self.roles:
                fields += [
                    f"({end}lat * {1 / UNIT:e})::INTEGER AS {end}y",
                    f"({end}lon * {1 / UNIT:e})::INTEGER AS {end}x",
                ]
            if f"{end}region" in self.roles:
                fields.append(f"{end}region")
        if "row" in self.roles:
            fields.append("\"row\" || ' ' || col AS region")
        elif not {"region", "lat"} & set(self.roles):
            fields.append(f"'{WHOLE_CITY}' AS region")
        # Some systems number their trips anew in each file, so a repeat must also share its time.
        keys = {"trip_id": f"hash(trip_id, {minute('time')})", "user": 'hash("user")'}
        return fields + [
            f'CASE WHEN "{role}" IS NOT NULL THEN {key} END AS "{role}"'
            for role, key in keys.items()
            if role in self.roles
        ]

    def _count_trips_once(self) -> None:
        self.engine.run(f"""CREATE TEMP TABLE repeats AS SELECT trip_id, count(*) - 1 AS extra
            FROM ({self._rows}) WHERE trip_id IS NOT NULL GROUP BY trip_id HAVING count(*) > 1""")
        if extra := self.engine.row("SELECT sum(extra)::BIGINT FROM repeats")[0]:
            self.dropped["repeated trip id"] = extra
            self._rows = f"""SELECT * FROM ({self._rows}) ANTI JOIN repeats USING (trip_id) UNION ALL
                (SELECT DISTINCT ON (trip_id) * FROM ({self._rows}) SEMI JOIN repeats USING (trip_id)
                ORDER BY ALL)"""
            self.engine.run(f"CREATE TEMP TABLE once AS {self._rows}")
            self._rows = "SELECT * FROM once"

    def timeline(self) -> Timeline:
        amount = f'sum("{self.counts[0]}")' if self.counts else "n"
        found = self.engine.frame(
            f"""SELECT minute::BIGINT AS m, count(*) AS n, {amount} AS amount FROM ({self._rows})
            WHERE {self._valid} GROUP BY m ORDER BY m"""
        )
        if found.empty:
            raise InputError(
                "No row has a count of zero or more. Name the column with columns={'count': ...}."
            )
        return Timeline(*(column.to_numpy() for _, column in found.items()))

    def during(self, period: Period) -> str:
        return f"SELECT * FROM ({self._rows}) WHERE minute >= {period.first} AND minute < {period.stop}"

    def has_repeated_keys(self) -> bool:
        """Whether two rows share their minute and region."""
        keys = f"SELECT minute FROM ({self._rows}) WHERE region IS NOT NULL GROUP BY minute, region"
        return self.engine.row(f"SELECT EXISTS ({keys} HAVING count(*) > 1)")[0]

    def blanks(self, period: Period, locator: RegionAssigner, regions: int) -> np.ndarray | None:
        """bool `[step, region]`: where a row has no count, or a negative one. None if none has."""
        if not self.dropped[BLANK]:
            return None
        found = self.engine.frame(f"""
            SELECT DISTINCT (minute - ({period.first})) // {period.step} AS step, place
            FROM ({self._located(locator, "")})
            WHERE NOT ({self._valid}) AND place >= 0
                AND minute BETWEEN {period.first} AND {period.stop - 1}""")
        blank = np.zeros((len(period.observed), regions), bool)
        blank[found["step"].to_numpy(int), found["place"].to_numpy(int)] = True
        return blank

    def count(self, period: Period, locator: RegionAssigner, regions: int, daily_cap: int) -> np.ndarray:
        """Counts as `[step, region, channel]`. Completes `dropped` and `dropped_ends`."""
        counts = np.zeros((len(period.observed), regions, len(self.counts) or len(self.ends)), np.float32)
        for channel, end in enumerate(self.ends):
            rows, reasons = self._located(locator, end), {}
            if "user" in self.roles:
                rows = self._flag_requests(self._located(locator, *self.ends), period.step, daily_cap)
                reasons = {
                    f"user with over {daily_cap} requests that day": "spam",
                    "repeated request": "again",
                }
            if self.counts:
                reasons[BLANK] = f"NOT ({self._valid})"
            reasons["no readable time"] = f"{end}minute IS NULL"
            reasons["outside the period"] = f"{end}minute NOT BETWEEN {period.first} AND {period.stop - 1}"
            if locator.join:
                reasons["no region id"] = f"{end}region IS NULL"
            else:
                reasons["no position"] = f"{end}y IS NULL OR {end}x IS NULL"
            reasons[locator.outside] = f"coalesce({end}place, -1) < 0"
            if end:
                # A trip through autumn's repeated hour may end up to an hour before it began.
                reasons["before the pickup"] = "end_minute < minute - 60"
            left_out = self._fill(counts, channel, period, rows, end, reasons)
            (self.dropped_ends if end else self.dropped).update(left_out)
        return counts

    def _located(self, locator: RegionAssigner, *ends: str) -> str:
        places = "".join(f", {locator.index} AS {{end}}place".format(end=end) for end in ends)
        joins = " ".join(locator.join.format(end=end) for end in ends)
        return f"SELECT trips.*{places} FROM ({self._rows}) AS trips {joins}"

    def _flag_requests(self, rows: str, step: int, daily_cap: int) -> str:
        order = "minute, end_minute, end_place" if len(self.ends) > 1 else "minute"
        that_day = 'count("user") OVER (PARTITION BY "user", minute // 1440)'
        turn = f'row_number() OVER (PARTITION BY "user", place, minute // {step} ORDER BY {order})'
        again = f'"user" IS NOT NULL AND place >= 0 AND {turn} > 1'
        return f"SELECT *, {that_day} > {daily_cap} AS spam, {again} AS again FROM ({rows})"

    def _fill(
        self, counts: np.ndarray, channel: int, period: Period, rows: str, end: str, reasons: dict[str, str]
    ) -> dict[str, int]:
        """Add one end of the `rows` to `counts`. Returns the rows left out, by their first reason."""
        _, regions, width = counts.shape
        cases = " ".join(f"WHEN {test} THEN {-1 - code}" for code, test in enumerate(reasons.values()))
        step = f"({end}minute - ({period.first})) // {period.step}"
        slot = f"CASE {cases} ELSE ({step} * {regions} + {end}place) * {width} + {channel} END::INTEGER"
        weights = "".join(f', "{count}"::FLOAT' for count in self.counts)
        tally, unknown = np.zeros(len(reasons), int), 0
        for batch in self.engine.batches(f"SELECT {slot}{weights} FROM ({rows})"):
            slots, *columns = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
            kept = slots >= 0
            tally += np.bincount(-1 - slots[~kept], minlength=len(reasons))
            if not period.observed.all():
                known = period.observed[slots[kept] // (regions * width)]
                unknown += int((~known).sum())
                kept[np.flatnonzero(kept)] = known
            for offset, values in enumerate([column[kept] for column in columns] or [np.float32(1)]):
                np.add.at(counts.reshape(-1), slots[kept] + offset, values)
        return dict(zip(reasons, tally.tolist(), strict=True)) | {"in an unknown step": unknown}


def _no_times(table: LoadedTable, rows: int, ragged: int) -> str:
    if not rows:
        return f"{table.label} has no rows."
    if 2 * ragged > rows:
        return (
            f"The rows of {table.label} have more fields than its header. "
            "Quote the values that hold the separator, such as decimal commas."
        )
    return (
        f"Nothing in column {table.columns['time']!r} of {table.label} reads as a date and time. "
        "Write them as 2014-05-25 18:30:00, or name another column with columns={'time': ...}."
    )
