"""What a predictor remembers of its places: where and what they are, and how often they were visited."""

from typing import Any

import numpy as np
import pandas as pd

from keras_st.data.earth import in_space
from keras_st.data.visits.gps import STAY_POSITION
from keras_st.data.visits.visits import Visits
from keras_st.inputs.batches import Arrays
from keras_st.inputs.next_place.schema import FACTS, VisitSchema

# A place's stays are thinned to one in each cube of this share of their radius.
THINNING = 0.25


def remembered(visits: Visits, schema: VisitSchema, places: np.ndarray, previous: Any) -> Arrays:
    """The predictor's `memory`, from the `places` numbers of `visits`. An update keeps all that it knew.

    - `places[place, 3]`: the median latitude and longitude, and the category's number; NaN if unknown;
    - `visits[place]`: how many visits it has seen;
    - `stays[stay, 3]`, for places found from GPS: positions that span each place, and its number.
    """
    memory = {
        "places": _facts(visits, schema, places, previous),
        "visits": _visit_counts(visits, schema, places, previous),
    }
    stays = [previous.memory["stays"]] if previous and "stays" in previous.memory else []
    if visits.stay_radius:
        found = np.column_stack([visits.frame[STAY_POSITION], places])
        rows = np.concatenate([*stays, found])
        cubes = np.column_stack([in_space(rows[:, :2]) // (THINNING * visits.stay_radius), rows[:, 2]])
        stays = [rows[~pd.DataFrame(cubes).duplicated().to_numpy()]]
    return memory | {"stays": stays[0]} if stays else memory


def landmarks(memory: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """The points in space by which a stay is recognised, and the place that each belongs to."""
    rows = np.column_stack([memory["places"][:, :2], np.arange(len(memory["places"]))])
    rows = np.concatenate([memory.get("stays", rows[:0]), rows[~np.isnan(rows).any(1)]])
    return in_space(rows[:, :2]), rows[:, 2].astype(np.int32)


def facts(memory: Arrays, schema: VisitSchema) -> Arrays:
    """Each place's `FACTS` as a reply holds them: 0, 0 for no position, and "" for no category."""
    lat, lon, category = memory["places"].T
    lat, lon = np.where(np.isnan(lat + lon), 0, [lat, lon])
    return dict(
        zip(FACTS, (lat, lon, schema.categories.names[np.nan_to_num(category).astype(int)]), strict=True)
    )


def _facts(visits: Visits, schema: VisitSchema, places: np.ndarray, previous: Any) -> np.ndarray:
    frame, rows = visits.frame, range(len(schema.places) + 1)
    table = frame.reindex(columns=["lat", "lon"]).astype(float).groupby(places).median()
    if "category" in frame:
        numbers = pd.Series(schema.categories.codes(frame["category"]))
        table["category"] = numbers.where(numbers > 0).groupby(places).min()
    table = table.reindex(rows, columns=FACTS)
    if previous:
        table = pd.DataFrame(previous.memory["places"], columns=FACTS).reindex(rows).fillna(table)
    return table.to_numpy(float)


def _visit_counts(visits: Visits, schema: VisitSchema, places: np.ndarray, previous: Any) -> np.ndarray:
    """They only weigh an update, so a visit inside the fitted period is taken to be known already."""
    counts = np.bincount(places, minlength=len(schema.places) + 1).astype(float)
    if not previous:
        return counts
    (start, end), size = previous.card.period, len(previous.schema.places) + 1
    outside = ~visits.frame["time"].between(start, end, inclusive="left").to_numpy()
    total = np.bincount(places, outside, len(counts))
    # A file of format 2 has no counts: its period is taken to have been as busy as these visits' days.
    days = visits.frame["time"].dt.normalize()
    guess = len(visits) / days.nunique() * max((end - start).days - days[~outside].nunique(), 0) / size
    total[:size] += previous.memory.get("visits", guess + np.bincount(places, ~outside, len(counts))[:size])
    return np.maximum(total, counts)
