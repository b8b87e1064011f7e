"""Which of a part's columns could play each role."""

import re
from collections.abc import Mapping, Sequence

from keras_st.data.reading import Remembered
from keras_st.data.tables.headers import DATE
from keras_st.data.tables.parts import SourceFile
from keras_st.data.tables.points import PATH, POINT
from keras_st.data.tables.roles import Columns, Role, as_names, plain_name
from keras_st.errors import InputError, check_choice, some

Candidates = dict[str, list[int]]


def find_candidates(part: SourceFile, roles: Mapping[str, Role], columns: Columns) -> Candidates:
    """By name, then by a column's other names, and for a time or a position by what a column holds."""
    found = by_name(part.header, roles, columns, part.label, part.listing)
    for aliases in part.layout.aliases:
        free = _without(aliases, found)
        found |= {
            name: roles[name].candidates(free) for name in roles if not (found[name] or name in columns)
        }
    for name, role in roles.items():
        if role.kind == "time" and role.required and name not in columns:
            found[name] = _times(part, found, name)
    for lat in roles:
        lon = lat.replace("lat", "lon")
        if roles[lat].kind == "lat" and lon in roles and not (found[lat] or found[lon] or lat in columns):
            shapes = _shapes(part, roles, found, lat, columns)
            for name in (name for name in roles if roles[name].kind == "id" and name not in columns):
                found[name] = [position for position in found[name] if position not in shapes]
            found[lat] = found[lon] = shapes
    return found


def by_name(
    header: Sequence[str], roles: Mapping[str, Role], columns: Columns, label: str, listing: str = ""
) -> Candidates:
    """The positions whose names fit each role. A column the user named plays no other role."""
    for role in columns:
        check_choice("role in columns=", role, roles)
    listing = listing or f"Its columns are: {some(header, 40)}."
    named = {
        role: [_position(header, name, role, label, listing) for name in as_names(names)]
        for role, names in columns.items()
        if not isinstance(names, Remembered) or plain_name(names) in map(plain_name, header)
    }
    free = _without(header, named)
    return {name: role.candidates(free) for name, role in roles.items()} | named


def _without(header: Sequence[str], found: Candidates) -> list[str]:
    taken = {position for positions in found.values() for position in positions}
    return ["" if position in taken else name for position, name in enumerate(header)]


def _position(header: Sequence[str], name: str, role: str, label: str, listing: str) -> int:
    exact = [i for i, column in enumerate(header) if column == name]
    fits = exact or [i for i, column in enumerate(header) if plain_name(column) == plain_name(name)]
    if not fits and name.isdecimal() and int(name) < len(header):
        return int(name)
    if len(fits) != 1:
        found = f"{len(fits)} columns named" if fits else "no column"
        raise InputError(f"{label} has {found} {name!r}, given for {role!r} in columns=. {listing}")
    return fits[0]


def _times(part: SourceFile, found: Candidates, role: str) -> list[int]:
    """The one column of dates, if no name fits, or only that of a column of hours."""
    named = found[role]
    if stamps := [position for position in named if not part.holds(re.compile(r"\d\d?"), position)]:
        return stamps
    taken = {position for positions in found.values() for position in positions}
    dated = [i for i in range(len(part.header)) if i not in taken and part.holds(DATE, i)]
    if named:
        dated = [i for i in dated if any(re.search("[1-9].?:", value) for value in part.sample(i))]
    return dated if len(dated) == 1 else named


def _shapes(
    part: SourceFile, roles: Mapping[str, Role], found: Candidates, lat: str, columns: Columns
) -> list[int]:
    """The columns of whole positions for the role `lat`. A path serves a reader that wants both its ends."""
    taken = {i for name, at in found.items() if name in columns or roles[name].kind == "other" for i in at}
    free = [i for i in range(len(part.header)) if i not in taken]
    points = [i for i in free if part.holds(POINT, i)]
    paths = [i for i in free if "end_lat" in roles and part.holds(PATH, i)]
    # "pickup_point" plays the role that "pickup_point_lat" would.
    names = [f"{name} lat" if i in points else "" for i, name in enumerate(part.header)]
    if fitting := roles[lat].candidates(names):
        return fitting
    if lat == "end_lat":
        return paths
    ends = roles["end_lat"].candidates(names) if "end_lat" in roles else []
    return [i for i in points if i not in ends] or paths
