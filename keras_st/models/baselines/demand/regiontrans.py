"""RegionTrans: transfer between matched regions."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import layers, ops

from keras_st.data.clock import step_of_week
from keras_st.errors import check_count
from keras_st.inputs.batches import batched, pad_batch
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import FullPrecision, Join, Table, serializable
from keras_st.layers.conv_lstm import ConvLSTMStack
from keras_st.layers.demand_features import TargetContext
from keras_st.models.baselines.demand.convlstm import last_state
from keras_st.models.baselines.demand.head import count_model
from keras_st.tasks.demand.trainer import DemandTrainer
from keras_st.tasks.job import Job
from keras_st.tasks.keras_estimator import KerasEstimator
from keras_st.training.warm_start import warm_start

# The paper's w: the share of the loss that is the penalty.
MATCH_SHARE = 0.75
MAPS_AT_ONCE = 24


def regiontrans(
    profile: DemandProfile, *, lstm_filters: Sequence[int] = (16, 16), kernel_size: int = 3, units: int = 32
) -> keras.Model:
    """ConvLSTMs and the external features give each region a representation (Wang et al., 2018).

    With `source=`, the network is pre-trained there. Each target region is then matched to the source
    region that it correlates with best, and fine-tuning draws its representation towards its match's.
    The published network has `lstm_filters=(32, 32)` and `kernel_size=5`, and may match by check-ins.

    Args:
        profile: The training data's sizes and statistics.
        lstm_filters: The width of each ConvLSTM.
        kernel_size: The side of each kernel.
        units: The width of the representation.
    """
    check_count("units", units)
    inputs = profile.inputs()
    state = last_state(profile, inputs, ConvLSTMStack(lstm_filters, kernel_size))
    context = TargetContext.of(profile)(inputs)
    representation = layers.Dense(units, "relu", name="representation")(Join()([state, context]))
    scores = layers.Dense(len(profile.layout.channels))(representation)
    return count_model("regiontrans", profile, inputs, scores)


@serializable
class MatchPenalty(FullPrecision):
    """Passes `forecast` through and, in training, adds the mean of `weight · (representation - match)²`.

    Args:
        shape: That of the matches' representations, `[step from Monday, region, feature]`.
        step_minutes: The length of a step.
    """

    def __init__(self, shape: Sequence[int], step_minutes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step_minutes = step_minutes
        self.matches = Table(tuple(shape))
        self.pull = Table(tuple(shape[:2]))
        self.built = True

    @classmethod
    def of(cls, matches: np.ndarray, weights: np.ndarray, step_minutes: int) -> Self:
        layer = cls(matches.shape, step_minutes)
        layer.matches.values.assign(matches)
        layer.pull.values.assign(weights)
        return layer

    def call(self, forecast: Any, representation: Any, minute: Any, training: bool | None = None) -> Any:
        if training:
            slots = step_of_week(minute, self.step_minutes)
            self.add_loss(
                ops.mean(self.pull(slots)[..., None] * ops.square(representation - self.matches(slots)))
            )
        return forecast

    def compute_output_spec(self, forecast: Any, *_: Any, **__: Any) -> Any:
        return keras.KerasTensor(forecast.shape)


class MatchingTrainer(DemandTrainer):
    """Fine-tuning that keeps each region close to its match in the source."""

    def tune(self, job: Job, source: Job, pretrained: keras.Model) -> keras.Model:
        theirs, ours = latest_week(source.profile), latest_week(job.profile)
        both = (theirs >= 0) & (ours >= 0)
        match, correlation = best_matches(
            job.profile.data.counts[ours[both]], source.profile.data.counts[theirs[both]]
        )
        matches = _representations(pretrained, source.profile, theirs)[:, match]
        weights = MATCH_SHARE / (1 - MATCH_SHARE) * np.outer(theirs >= 0, correlation)

        def with_penalty(job: Job) -> keras.Model:
            model = self.transferred(job, pretrained)
            penalty = MatchPenalty.of(matches, weights, job.data.layout.step_minutes)
            forecast = penalty(model.output, model.get_layer("representation").output, model.input["minute"])
            return self.compiled(job, keras.Model(model.input, forecast), model.loss)

        warm_start(self.fit_stage(job, "tune", with_penalty), model := self.build(job))
        return model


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
        KerasEstimator(keras.Model(model.input, model.get_layer("representation").output)),
        profile.schema,
    )
    parts = [
        encoder(
            schema.add_training_inputs(
                schema.make_inputs(profile.data, pad_batch(part, MAPS_AT_ONCE)[0][:, None])
            )
        )
        for part in batched(steps, MAPS_AT_ONCE)
    ]
    return np.concatenate(parts)[: len(steps), 0]
