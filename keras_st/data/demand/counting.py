"""Rows to counts, in SQL, so that memory does not grow with the rows."""

from collections.abc import Collection, Sequence

import numpy as np

from keras_st.data.demand.period import Period, Timeline
from keras_st.data.demand.places import UNIT, Locator
from keras_st.data.tables import Table
from keras_st.errors import InputError


class Trips:
    """The source, parsed once into a compact table that spills to disk.

    Its columns are `minute`, `y` and `x` or `region`, the same with `end_` in front, and the `counts`.

    Attributes:
        read: Rows in the source.
        dropped: Rows left out so far, by reason.
    """

    def __init__(self, table: Table, roles: Collection[str], counts: Sequence[str]) -> None:
        self.engine, self.roles, self.counts = table.engine, roles, counts
        self.ends = ["", "end_"] if "end_time" in roles else [""]
        rows = table.select(roles)
        self.engine.bound_memory()
        self.engine.run(
            f"CREATE OR REPLACE TEMP TABLE parsed AS SELECT {', '.join(self._fields())} FROM ({rows})"
        )
        self.read, ragged, timed = self.engine.row(
            "SELECT count(*), count(*) FILTER (ragged), count(minute) FROM parsed"
        )
        if not timed:
            raise InputError(_no_times(table, self.read, ragged))
        self.dropped = {"more fields than the header": ragged, "no readable time": self.read - timed - ragged}
        self._rows = "SELECT * FROM parsed WHERE minute IS NOT NULL"
        if "trip_id" in roles:
            self._count_trips_once()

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
                (SELECT DISTINCT ON (trip_id) * FROM ({self._rows}) SEMI JOIN repeats USING (trip_id) ORDER BY ALL)"""
            self.engine.run(f"CREATE TEMP TABLE once AS {self._rows}")
            self._rows = "SELECT * FROM once"

    def timeline(self) -> Timeline:
        found = self.engine.frame(
            f"SELECT minute::BIGINT AS m, count(*) AS n FROM ({self._rows}) GROUP BY m ORDER BY m"
        )
        return Timeline(found["m"].to_numpy(), found["n"].to_numpy())

    def during(self, period: Period) -> str:
        return f"SELECT * FROM ({self._rows}) WHERE minute >= {period.first} AND minute < {period.stop}"

    def count(
        self, period: Period, locator: Locator, regions: int, daily_cap: int
    ) -> tuple[np.ndarray, list[str]]:
        """Counts as `[step, region, channel]`, and notes. Adds to `dropped`."""
        place = "region" if locator.join else "y::BIGINT + {end}x"
        indices = "".join(f", {locator.index} AS {{end}}index".format(end=end) for end in self.ends)
        joins = " ".join(locator.join.format(end=end) for end in self.ends)
        rows = f"SELECT trips.*{indices} FROM ({self._rows}) AS trips {joins}"
        unwanted = {}
        if "user" in self.roles:
            rows = f"""SELECT *,
                "user" IS NOT NULL AND count(*) OVER (PARTITION BY "user", minute // 1440) > {daily_cap} AS spam,
                "user" IS NOT NULL AND row_number() OVER (PARTITION BY "user", "index", minute // {period.step}
                    ORDER BY minute{", end_minute, end_index" * (len(self.ends) - 1)}) > 1 AND "index" >= 0 AS again
                FROM ({rows})"""
            unwanted = {f"user with over {daily_cap} requests that day": "spam", "repeated request": "again"}
        if self.counts:
            unwanted["count missing or negative"] = " OR ".join(
                f'coalesce("{count}" < 0, true)' for count in self.counts
            )
        grid = np.zeros((len(period.observed), regions, len(self.counts) or len(self.ends)), np.float32)
        notes = []
        for channel, end in enumerate(self.ends):
            reasons = unwanted | {
                "no readable time": f"{end}minute IS NULL",
                "outside the period": f"{end}minute < {period.first} OR {end}minute >= {period.stop}",
                "no region id" if locator.join else "no position": f"{end}{place.format(end=end)} IS NULL",
                locator.outside: f'coalesce("{end}index", -1) < 0',
            }
            if end:
                # A trip through the repeated hour of autumn may end up to an hour before it began.
                reasons["before the pickup"] = "end_minute < minute - 60"
            left_out, repeated = self._fill(grid[..., channel:], period, rows, end, reasons)
            if not end:
                self.dropped |= {why: n + self.dropped.get(why, 0) for why, n in left_out.items()}
                self.most_in_a_slot = repeated
            elif left_out:
                notes.append(
                    "Drop-offs left out: " + "; ".join(f"{n:,} {why}" for why, n in left_out.items()) + "."
                )
        return grid, notes

    def _fill(
        self, grid: np.ndarray, period: Period, rows: str, end: str, reasons: dict[str, str]
    ) -> tuple[dict[str, int], int]:
        """Count one end into `grid`. Returns the rows left out by reason, and the most rows in one slot."""
        cases = " ".join(f"WHEN {test} THEN {-1 - code}" for code, test in enumerate(reasons.values()))
        slot = f'({end}minute::BIGINT - {period.first}) // {period.step} * {grid.shape[1]} + "{end}index"'
        sums = "".join(f', sum("{count}")' for count in self.counts)
        found = self.engine.arrow(
            f"SELECT CASE {cases} ELSE {slot} END AS slot, count(*){sums} FROM ({rows}) GROUP BY slot"
        )
        slots, sizes, *totals = (column.to_numpy() for column in found.columns)
        left_out = {why: int(sizes[slots == -1 - code].sum()) for code, why in enumerate(reasons)}
        step, region = np.divmod(np.maximum(slots, 0), grid.shape[1])
        kept = (slots >= 0) & period.observed[step]
        left_out["in an unknown step"] = int(sizes[(slots >= 0) & ~kept].sum())
        for channel, values in enumerate(totals or [sizes]):
            grid[step[kept], region[kept], channel] = values[kept]
        return {why: n for why, n in left_out.items() if n}, int(sizes[kept].max(initial=0))


def _no_times(table: Table, rows: int, ragged: int) -> str:
    if not rows:
        return f"{table.label} has no rows."
    if 2 * ragged > rows:
        return f"The rows of {table.label} have more fields than its header. Quote the values that hold the separator, such as decimal commas."
    return (
        f"Nothing in column {table.columns['time']!r} of {table.label} reads as a date and time. "
        "Write them as 2014-05-25 18:30:00, or name another column with columns={'time': ...}."
    )
