"""RegionTrans's training: fine-tuning that keeps each region close to its match in the source."""

import numpy as np

from keras_st.backend import keras
from keras_st.layers.region_matching import MatchPenalty
from keras_st.layers.source_attention import step_of_week
from keras_st.tasks.demand.profile import DemandProfile
from keras_st.tasks.demand.transfer.tuning import source_job, starting_from, train_on, tuning_job
from keras_st.tasks.job import Job
from keras_st.tasks.network import Network
from keras_st.training.batches import filled, in_groups

# The paper's w: the share of the loss that is the penalty.
MATCH_SHARE = 0.75
MAPS_AT_ONCE = 24


def train_matched(job: Job) -> Network:
    if job.previous or job.source is None:
        return train_on(job)
    source = source_job(job)
    pretrained = source.train(stage="pretrain").model
    theirs, ours = latest_week(source.profile), latest_week(job.profile)
    both = (theirs >= 0) & (ours >= 0)
    match, correlation = best_matches(job.data.counts[ours[both]], source.data.counts[theirs[both]])
    matches = _representations(pretrained, source.profile, theirs)[:, match]
    weights = MATCH_SHARE / (1 - MATCH_SHARE) * np.outer(theirs >= 0, correlation)
    start, built = starting_from(pretrained, job), []

    def with_penalty() -> keras.Model:
        built.append(model := start())
        penalty = MatchPenalty.of(matches, weights, job.data.layout.step_minutes)
        forecast = penalty(model.output, model.get_layer("representation").output, model.input["minute"])
        penalised = keras.Model(model.input, forecast)
        penalised.compile(loss=model.loss)
        return penalised

    tuning_job(job).train(with_penalty, "tune")
    return Network(built[-1])


def latest_week(profile: DemandProfile) -> np.ndarray:
    """The last trained step at each time of week, or -1. Cities that end together share these times."""
    steps, layout = np.flatnonzero(profile.trained), profile.layout
    week = np.full(7 * layout.steps_per_day, -1)
    np.maximum.at(week, step_of_week(profile.schema.minutes(profile.data, steps), layout.step_minutes), steps)
    return week


def best_matches(target: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The source region that each target region correlates with best, and that correlation from 0 up.

    Both are `[time, region, channel]` at the same times. A constant region correlates with nothing.
    """

    def standardised(counts: np.ndarray) -> np.ndarray:
        centred = counts - counts.sum(0) / max(len(counts), 1)
        series = centred.transpose(1, 0, 2).reshape(counts.shape[1], -1)
        return series / (np.linalg.norm(series, axis=1, keepdims=True) + 1e-3)

    correlations = standardised(target) @ standardised(source).T
    return correlations.argmax(1), correlations.max(1).clip(0)


def _representations(model: keras.Model, profile: DemandProfile, steps: np.ndarray) -> np.ndarray:
    encoder, schema = (
        Network(keras.Model(model.input, model.get_layer("representation").output)),
        profile.schema,
    )
    parts = [
        encoder(schema.complete(schema.cut(profile.data, filled(part, MAPS_AT_ONCE)[0][:, None])))
        for part in in_groups(steps, MAPS_AT_ONCE)
    ]
    return np.concatenate(parts)[: len(steps), 0]
