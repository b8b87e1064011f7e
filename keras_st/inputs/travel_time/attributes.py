"""The static features of links, as numbers."""

import numpy as np
import pandas as pd

from keras_st.data.earth import to_metres
from keras_st.data.routes.roads import Roads

MEASURES = ("lanes", "width_m", "speed_limit", "oneway", "signal")
CLASSES = 8


def shapes(roads: Roads) -> np.ndarray:
    """`[links, 6]`: metres east and north from start to end, then the first and last unit headings."""
    if roads.polylines is None:
        return np.zeros((len(roads.links), 6), np.float32)
    points, first, sizes = roads.polylines
    last, latitude = first + sizes - 1, points[first, 1]
    whole, *ends = (
        to_metres(points[to] - points[start], latitude)
        for start, to in ((first, last), (first, first + 1), (last - 1, last))
    )
    headings = [step / np.maximum(np.hypot(*step.T), 1e-6)[:, None] for step in ends]
    return np.concatenate([whole, *headings], 1, dtype=np.float32)


def measures(roads: Roads) -> np.ndarray:
    """`[links, 8]`: log length, `MEASURES`, longitude and latitude; NaN where unknown."""
    place = np.full((len(roads.links), 2), np.nan)
    if roads.polylines is not None:
        points, first, sizes = roads.polylines
        place = (points[first] + points[first + sizes - 1]) / 2
    return np.c_[np.log(roads.metres[1:]), roads.links.reindex(columns=MEASURES).to_numpy(float), place]


def scaling(values: np.ndarray) -> np.ndarray:
    """Each column's mean and deviation. One that is unknown or constant scales to zero."""
    frame = pd.DataFrame(values)
    deviation = frame.std(ddof=0)
    return np.array([frame.mean().fillna(0), deviation.where(deviation > 1e-9, np.inf)])


def common_classes(roads: Roads) -> np.ndarray:
    classes = roads.links.get("road_class", pd.Series([], dtype="str"))
    return classes.value_counts().index[:CLASSES].to_numpy(str)


def attributes(roads: Roads, scale: np.ndarray, classes: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """`[links, 18]`: the scaled `measures`, the heading, and which of `classes` each link is."""
    scaled = np.nan_to_num((measures(roads) - scale[0]) / scale[1]).clip(-4, 4)
    names = roads.links.get("road_class", pd.Series("", roads.links.index))
    kinds = pd.Index(classes).get_indexer(names)[:, None] == np.arange(CLASSES)
    return np.concatenate([scaled, shape[:, 4:], kinds], 1, dtype=np.float32)
