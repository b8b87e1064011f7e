"""A source's rows as SQL queries of typed roles."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from keras_st.data.tables.archives import unpack
from keras_st.data.tables.engine import DuckDBSession
from keras_st.data.tables.matching import Candidates, by_name, find_candidates
from keras_st.data.tables.parts import SourceFile, file_part, frame_part
from keras_st.data.tables.positions import PositionColumns, degrees_sql
from keras_st.data.tables.roles import Columns, Positions, Role, as_names, check_columns, plain_name
from keras_st.data.tables.sources import Source, copies, find_files
from keras_st.data.tables.times import TimeColumn, settle_dayfirst, siblings
from keras_st.data.tables.values import id_sql, number_sql, text_sql
from keras_st.data.tables.zones import named_clock
from keras_st.data.timezones import check_timezone
from keras_st.data.whereabouts import Whereabouts, zone_at
from keras_st.errors import InputError, some, warn


class LoadedTable:
    """An open source. Each file is matched to the roles by itself, so layouts may differ between files.

        with LoadedTable(source, roles) as table:
            for rows in table.select(["time", "lat", "lon"]):
                table.engine.frame(f"SELECT count(*) FROM ({rows})")

    Args:
        timezone: The city's zone. Without it, stamps in UTC move to the zone of the rows' positions.
        near: A table of `lat` and `lon` that gives that zone where the rows have no positions.
        holidays: The city's country. Like `timezone`, it shows up swapped coordinates.
        clock: The zone that naive times are in, or "standard" for the city's time without daylight saving.
        names: The columns of a file without a header line.

    Attributes:
        parts: The files, sheets or DataFrame.
        timezone: The zone of the clock that `select` gives, if known.
        moved_from: "UTC" or "epoch", if such stamps were moved to a zone that only the positions gave.
        dayfirst: Whether dates put the day first, if any date shows it.
        named: The user's `columns=`.
        columns: The source's column that played each selected role.
        notes: Findings for the reader's report.
    """

    def __init__(
        self,
        source: Source,
        roles: Mapping[str, Role],
        *,
        columns: Columns | None = None,
        timezone: str | None = None,
        dayfirst: bool | None = None,
        encoding: str | None = None,
        names: Sequence[str] | None = None,
        near: pd.DataFrame | None = None,
        holidays: str | None = None,
        clock: str | None = None,
    ) -> None:
        check_timezone(timezone)
        if clock is not None and named_clock(str(clock), "UTC") is None:
            raise InputError(
                f"clock={clock!r} must be 'standard', or a zone such as 'UTC' or 'Europe/Paris'."
            )
        if dayfirst not in (None, True, False):
            raise InputError(f"dayfirst must be True or False, not {dayfirst!r}.")
        self.roles, self.timezone, self.dayfirst = roles, timezone, dayfirst
        self._near, self._city, self._clock = near, Whereabouts(timezone, holidays), clock
        self.moved_from: str | None = None
        self.named = check_columns(columns)
        self.columns: dict[str, str] = {}
        self.notes: list[str] = []
        self.engine = DuckDBSession()
        try:
            self.go_on_with(self._open(source, encoding, names), self.named)
        except BaseException:
            self.engine.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.engine.close()

    @property
    def label(self) -> str:
        return some((part.label for part in self.parts), 2)

    def has(self, *roles: str) -> bool:
        """Whether every part has a column for each of `roles`."""
        return all(candidates[role] for candidates in self._candidates for role in roles)

    def any_has(self, role: str) -> bool:
        return any(candidates[role] for candidates in self._candidates)

    def declares_text(self, role: str) -> bool:
        """Whether a DataFrame or a Parquet file types the role's column as text: its "7" is not 7."""
        pairs = zip(self.parts, self._candidates, strict=True)
        return any(part.types and not part.is_numeric(i) for part, found in pairs for i in found[role])

    def column(self, role: str, part: int = 0) -> str | None:
        """The name of the column that would play `role` in a part."""
        return next((self.parts[part].header[position] for position in self._candidates[part][role]), None)

    def taken(self, part: int = 0) -> set[int]:
        """The positions of a part's columns that could play any role."""
        found = {position for positions in self._candidates[part].values() for position in positions}
        return found | {
            i
            for at in self._candidates[part]["time"]
            for pair in siblings(self.parts[part].header, at)
            for i in pair
        }

    def assign(self, columns: Columns) -> None:
        """Name further columns, as `columns=` would."""
        self.named |= dict(columns)
        self.go_on_with([self._with_columns(part, self._wanted) for part in self.parts], self.named)

    def load_all_columns(self) -> None:
        """Let SQL see all of a DataFrame, and not only the columns that may play a role."""
        self.go_on_with(
            [self._with_columns(p, lambda names: range(len(names))) for p in self.parts], self.named
        )

    def go_on_with(self, parts: list[SourceFile], columns: Columns) -> None:
        self.parts, self.named = parts, dict(columns)
        self._candidates = [find_candidates(part, self.roles, self.named) for part in parts]

    def require(self, *roles: str) -> None:
        if not self.has(*roles):
            raise self.lacking(*roles)

    def lacking(self, *roles: str) -> InputError:
        """The error for the part that lacks most of `roles`."""
        gaps = [[role for role in roles if not candidates[role]] for candidates in self._candidates]
        part, missing = max(zip(self.parts, gaps, strict=True), key=lambda pair: len(pair[1]))
        if part.preview().empty:
            return InputError(f"{part.label} has no rows. {part.listing}")
        mend = ", ".join(f"{role!r}: ..." for role in missing)
        return InputError(
            f"{part.label} has no column that looks like {' or '.join(map(repr, missing))}. "
            f"{part.listing} Name yours with columns={{{mend}}}."
        )

    def select(self, roles: Collection[str]) -> list[str]:
        """For each part, SQL for the typed `roles` and `ragged`: whether a row has too many fields.

        Ids are text. Every role of a ragged row is missing, since its values may have shifted.
        """
        names = ", ".join(f'"{role}"' for role in [*roles, "ragged"])
        return [f"SELECT {names} FROM ({sql})" for sql, _ in self.typed(roles)]

    def typed(self, roles: Collection[str]) -> list[tuple[str, Positions]]:
        """For each part, SQL that adds the roles to its columns, and the positions they came from."""
        self.require(*(role for role in self.roles if self.roles[role].required))
        chosen = [self._choose(*pair, roles) for pair in zip(self.parts, self._candidates, strict=True)]
        times = [
            {
                role: TimeColumn(part, at, self._clock)
                for role, at in found.items()
                if self.roles[role].kind == "time"
            }
            for part, found in zip(self.parts, chosen, strict=True)
        ]
        places = [self._positions(*each) for each in zip(self.parts, self._candidates, times, strict=True)]
        self._settle_clock([column for columns in times for column in columns.values()], places)
        typed = []
        for part, found, clocks, pairs in zip(self.parts, chosen, times, places, strict=True):
            found |= {role: column.positions for role, column in clocks.items()}
            for role, positions in found.items():
                self.columns.setdefault(role, " + ".join(part.header[i] for i in positions))
            sql = {role: self._sql(part, role, found) for role in found if role not in clocks}
            for lat in pairs.keys() & found.keys():
                sql[lat], sql[lat.replace("lat", "lon")] = pairs[lat].sql()
            sql |= {role: column.sql(self.timezone, self.dayfirst) for role, column in clocks.items()}
            # Two layers, so that each value is parsed once however often its check names it.
            parsed = "".join(f', {sql.get(role, "NULL")} AS "raw {role}"' for role in roles)
            checked = "".join(
                f', CASE WHEN NOT ragged AND {self._valid(role, found)} THEN "raw {role}" END AS "{role}"'
                for role in roles
            )
            inner = f"SELECT *, {part.ragged} AS ragged{parsed} FROM {part.scan}"
            typed.append((f"SELECT *{checked} FROM ({inner})", found))
        return typed

    def _open(self, source: Source, encoding: str | None, names: Sequence[str] | None) -> list[SourceFile]:
        if isinstance(source, pd.DataFrame):
            return [frame_part(self.engine, source, self._wanted)]
        unpacked = {
            path: dict(unpack(path, str(path), encoding, self.engine.scratch)) for path in find_files(source)
        }
        labels = {file: label for inside in unpacked.values() for file, label in inside.items()}
        if repeated := copies(list(labels)):
            self.notes.append(
                f"Left out as copies of other files: {some(sorted(labels[file] for file in repeated))}."
            )
        parts = []
        for path, inside in unpacked.items():
            files = [file for file in inside if file not in repeated]
            found = [file_part(self.engine, file, labels[file], self._known, names) for file in files]
            # A workbook or an archive may also hold notes, or a list of stations.
            fullest = max((self._known(part.header) for part in found), default=0)
            fitting = [part for part in found if 2 * self._known(part.header) > fullest or not fullest]
            if len(found) > 1:
                read = some(part.label for part in fitting)
                self.notes.append(f"Read {len(fitting)} of the {len(found)} tables in {path.name}: {read}.")
            parts += fitting
        return parts

    def _with_columns(self, part: SourceFile, wanted: Callable[[list[str]], Collection[int]]) -> SourceFile:
        return part if part.frame is None else frame_part(self.engine, part.frame, wanted)

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        named = [name for names in self.named.values() for name in as_names(names)]
        given = [re.escape(plain_name(name)) for name in named if not name.isdecimal()]
        usual = [name.pattern for role in self.roles.values() for name in role.names]
        return re.compile("|".join(usual + given))

    def _known(self, header: Sequence[str]) -> int:
        words = (cell for cell in header if not cell.isascii() or cell.lower() != cell.upper())
        return sum(bool(name and self._any_name.fullmatch(name)) for name in set(map(plain_name, words)))

    def _wanted(self, header: list[str]) -> set[int]:
        candidates = by_name(header, self.roles, self.named, "The DataFrame")
        own = {i for role, at in candidates.items() if self.roles[role].kind != "other" for i in at}
        return own | {i for position in own for pair in siblings(header, position) for i in pair}

    def _choose(self, part: SourceFile, candidates: Candidates, roles: Collection[str]) -> Positions:
        found: Positions = {role: candidates[role] for role in roles if candidates[role]}
        for role, at in found.items():
            paired = role in self.named or tuple(at) in siblings(part.header, at[0])
            if len(at) > (2 if paired and self.roles[role].kind == "time" else 1):
                names = [part.header[i] for i in at]
                raise InputError(
                    f"In {part.label}, {' and '.join(map(repr, names))} could each be {role!r}. "
                    f"Choose one, as columns={{{role!r}: {names[0]!r}}}."
                )
        return found

    def _positions(
        self, part: SourceFile, found: Candidates, clocks: Mapping[str, TimeColumn]
    ) -> dict[str, PositionColumns]:
        """The part's pairs of coordinates, by the role of their latitude."""
        city = replace(self._city, offset=next((column.offset for column in clocks.values()), None))
        pairs = {}
        for role, lat in found.items():
            lon = found.get(role.replace("lat", "lon"), [])
            if self.roles[role].kind == "lat" and len(lat) == len(lon) == 1:
                pairs[role] = PositionColumns(
                    part, lat[0], lon[0], city, role in self.named, role == "end_lat"
                )
        return pairs

    def _settle_clock(self, columns: Sequence[TimeColumn], places: list[dict[str, PositionColumns]]) -> None:
        if self.dayfirst is None:
            self.dayfirst = settle_dayfirst(columns)
        if self.timezone is not None:
            return
        self.timezone = next((zone for column in columns if (zone := column.zone)), None)
        if self.timezone != "UTC":
            return
        samples = [pairs["lat"].sample for pairs in places if "lat" in pairs]
        if not samples and self._near is not None:
            samples = [self._near[["lat", "lon"]].to_numpy(float)]
        own_offsets = "utc_offset" in self.roles and self.has("utc_offset")
        if samples and not own_offsets and (zone := zone_at(*np.concatenate(samples).T)):
            self.timezone, self.moved_from = zone, "epoch" if columns[0].is_epoch else "UTC"
            self.notes.append(f"Times were moved from UTC to {zone}, the zone of the positions.")
        else:
            self.notes.append("Times are on the UTC clock. Pass timezone= to move them to the city's.")
            warn(self.notes[-1])

    def _sql(self, part: SourceFile, role: str, found: Positions) -> str:
        kind, position = self.roles[role].kind, found[role][0]
        match kind:
            case "lat" | "lon":
                return degrees_sql(part, position)
            case "number" | "count":
                return number_sql(part, position, whole=kind == "count")
            case "id":
                return id_sql(part, position)
        return text_sql(part, position) if kind == "text" else "NULL"

    def _valid(self, role: str, found: Positions) -> str:
        kind, value = self.roles[role].kind, f'"raw {role}"'
        match kind if role in found else None:
            case "time":
                return f"{value} BETWEEN TIMESTAMP '1000-01-01' AND TIMESTAMP '4000-01-01'"
            case "number" | "count":
                return f"isfinite({value})"
            case "lat" | "lon":
                limit, other = (
                    (90, role.replace("lat", "lon")) if kind == "lat" else (180, role.replace("lon", "lat"))
                )
                somewhere = f'({value} != 0 OR "raw {other}" != 0)' if other in found else "true"
                return f"abs({value}) <= {limit} AND {somewhere}"
        return "true"
