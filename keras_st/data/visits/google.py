"""The visits in Google's location history. Its raw fixes, `Records.json`, are an ordinary table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from keras_st.data.tables.sources import readable
from keras_st.errors import InputError, some

MARKS = (b'"timelineObjects"', b'"semanticSegments"', b'"topCandidate"')
HEAD_BYTES = 2**16


def is_timeline(file: Path) -> bool:
    if file.suffix.lower() != ".json":
        return False
    with readable(str(file)), file.open("rb") as content:
        head = content.read(HEAD_BYTES)
    return any(mark in head for mark in MARKS)


def read_timelines(files: Sequence[Path]) -> pd.DataFrame:
    """One person's visits, from Takeout's monthly files or from a phone's `Timeline.json`."""
    rows = []
    for file in files:
        with readable(str(file)):
            document = orjson.loads(file.read_text("utf-8-sig"))
            sections = document if isinstance(document, dict) else {"semanticSegments": document}
            monthly, on_phone = (sections.get(name, ()) for name in ("timelineObjects", "semanticSegments"))
            rows += [_from_takeout(each["placeVisit"]) for each in monthly if "placeVisit" in each]
            rows += [_from_phone(each) for each in on_phone if "visit" in each]
    if not rows:
        raise InputError(f"Google's timeline in {some(files)} holds no visit. Export a longer period.")
    return pd.DataFrame(rows, dtype="str").assign(user=0)


def _from_takeout(visit: dict[str, Any]) -> dict[str, Any]:
    place, span = visit.get("location", {}), visit.get("duration", {})
    degrees = (str(place[name] / 1e7) for name in ("latitudeE7", "longitudeE7") if name in place)
    time = span.get("startTimestamp", span.get("startTimestampMs"))
    return {"time": time, "place": place.get("placeId"), "point": ", ".join(degrees) or None}


def _from_phone(segment: dict[str, Any]) -> dict[str, Any]:
    """Android and iOS spell the same fields differently."""
    place = segment["visit"].get("topCandidate", {})
    point = place.get("placeLocation")
    return {
        "time": segment.get("startTime"),
        "place": place.get("placeId", place.get("placeID")),
        "point": point.get("latLng") if isinstance(point, dict) else point,
    }
