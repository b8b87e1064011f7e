"""LibCity's check-ins: visits in `NAME.dyna`, and their places in `NAME.geo`."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from keras_st.data.tables import Role, RowBlock, Source, read_table
from keras_st.errors import InputError

GEO_ROLES = {
    "place": Role("id", "geoid", required=True),
    "coordinates": Role("text", "coordinates", required=True),
    "category": Role("text", "(venue)?category(name)?", "(venue)?categoryid"),
}


def dyna_file(source: Source) -> Path | None:
    """The trajectory table that `source` is, or that a data set's folder holds."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    found = sorted(path.glob("*.dyna")) if path.is_dir() else [path] if path.suffix == ".dyna" else []
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} .dyna files. Name the one to read.")
    return found[0] if found else None


def with_places(rows: RowBlock, dyna: Path, encoding: str | None) -> RowBlock:
    """`rows` with the coordinates of their own fixes, or of their places in the `.geo` file beside `dyna`."""
    frame = rows.frame.drop(columns=["dyna_id", "type"], errors="ignore")
    if "coordinates" in frame:
        return replace(rows, frame=_with_degrees(frame, dyna))
    geo = dyna.with_suffix(".geo")
    geo = geo if geo.exists() else next(dyna.parent.glob("*.geo"), geo)
    if "place" in frame and geo.exists():
        places = _with_degrees(read_table(geo, GEO_ROLES, others=False, encoding=encoding).frame, geo)
        places = places.set_index(places.pop("place").astype("str")).groupby(level=0).first()
        frame = frame.assign(**places.reindex(frame["place"].astype("str")).set_axis(frame.index))
    return replace(rows, frame=frame)


def _with_degrees(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    try:
        pairs = [json.loads(text) or [None, None] for text in frame["coordinates"].fillna("[]")]
        degrees = pd.DataFrame(pairs, frame.index, ["lon", "lat"], float)
    except (ValueError, TypeError) as error:
        raise InputError(f"The coordinates in {path} must be points, as [longitude, latitude].") from error
    return frame.drop(columns="coordinates").assign(lat=degrees["lat"], lon=degrees["lon"])
