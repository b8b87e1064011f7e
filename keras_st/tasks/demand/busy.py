"""Training on the busy regions of a large map.

Most cells of a city's box are water, parks and suburbs. They hold almost none of the error, yet would
take nearly all of a fit's time.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_st.backend import keras
from keras_st.data.demand.layout import Layout
from keras_st.data.demand.raster import with_raster
from keras_st.data.ids import Ids
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.quiet_regions import QuietRegions, TakeRegions
from keras_st.tasks.job import Job
from keras_st.tasks.keras_estimator import KerasEstimator
from keras_st.tasks.trainer import Trainer

MIN_BUSY = 256
# Below this mean square, a region's counts are nearly all Poisson noise. A mean alone would miss bursts.
QUIET_SQUARE = 0.1


def train_on_busy(trainer: Trainer, job: Job) -> keras.Model:
    """Train on the busy regions alone, if they are at most half of the map, and forecast all of it."""
    profile, previous = job.profile, job.previous
    busy = _busy_regions(profile)
    if previous:
        previous = replace(previous, estimator=KerasEstimator(busy_network(previous.model)))
    if not 0 < 2 * len(busy) <= len(profile.mean):
        return trainer.fit_stage(replace(job, previous=previous))

    if previous:
        previous.schema = replace(previous.schema, layout=_as_points(previous.schema.layout))
    data, unknown = job.data, None if job.data.unknown is None else job.data.unknown[:, busy]
    part = replace(data, counts=data.counts[:, busy], unknown=unknown, layout=_packed(data.layout, busy))
    trained = trainer.fit_stage(replace(job, data=part, previous=previous))
    # Only the outer model is compiled, or the saved file would hold two optimisers.
    inner = keras.Model(trained.input, trained.output, name=trained.name)
    inputs = profile.inputs()
    own = inputs | {"counts": keras.ops.take(inputs["counts"], busy.tolist(), axis=3)}
    if "held_out" in inputs:
        own["held_out"] = TakeRegions(busy.tolist())(inputs["held_out"])
    spread = QuietRegions.of(profile.mean, busy, profile.window.history)
    model = keras.Model(inputs, spread(inner({name: own[name] for name in inner.input}), inputs["counts"]))
    return trainer.compiled(job, model, trained.loss)


def busy_network(model: keras.Model) -> keras.Model:
    """The network inside `model` that was trained; `model` itself if that knows every region."""
    if not isinstance(model.layers[-1], QuietRegions):
        return model
    return next(layer for layer in model.layers if isinstance(layer, keras.Model))


def learnt_ids(predictor: Any) -> pd.Series:
    """The ids of the regions that the predictor's network was trained on."""
    last, ids = predictor.model.layers[-1], predictor.layout.regions["id"]
    return ids[last.is_busy[:, 0]] if isinstance(last, QuietRegions) else ids


def _busy_regions(profile: DemandProfile) -> np.ndarray:
    """The busy regions' positions. In an update, those that the network has learnt stay among them."""
    counts, trained = profile.data.counts, profile.trained.astype(np.float32)
    squares = np.einsum("trc,trc,t->rc", counts, counts, trained).max(1) / trained.sum()
    is_busy = squares >= QUIET_SQUARE
    if profile.previous:
        is_busy |= Ids(learnt_ids(profile.previous)).codes(profile.layout.regions["id"]) > 0
    else:
        is_busy[np.argsort(-squares, kind="stable")[:MIN_BUSY]] = True
    return np.flatnonzero(is_busy)


def _as_points(layout: Layout) -> Layout:
    return replace(layout, grid=False, bounds=None)


def _packed(layout: Layout, busy: np.ndarray) -> Layout:
    """The `busy` regions on a compact raster, where neighbours stay near each other."""
    regions = layout.regions.iloc[busy].reset_index(drop=True)
    cells = with_raster(regions.assign(lat=regions["row"], lon=regions["col"]))
    return replace(_as_points(layout), regions=regions.assign(row=cells["row"], col=cells["col"]))
