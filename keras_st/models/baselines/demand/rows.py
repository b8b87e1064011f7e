"""Demand as a table with a row per target and region, for the regressions and the trees."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from keras_st.backend import keras
from keras_st.data.clock import DAY_MINUTES, weekday
from keras_st.errors import InputError, check_choice
from keras_st.inputs.batches import Arrays
from keras_st.layers.demand_features import output_scale, typical_demand
from keras_st.layers.demand_losses import CountLoss, RelativeSquaredLoss
from keras_st.models.baselines.demand.flat_features import flat_features
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.job import Job
from keras_st.tasks.keras_estimator import KerasEstimator

# A large city's rows are drawn from up to this many times more maps than they would fill.
MAP_SURPLUS = 10


class FeatureRows(NamedTuple):
    """A model's forecast is `base + unit * f(features)`. The last three are `[row, channel]`."""

    features: np.ndarray
    clock: np.ndarray
    """The minute of the day and the weekday, which trees can split on."""
    base: np.ndarray
    unit: np.ndarray
    actual: np.ndarray

    def take(self, which: np.ndarray) -> "FeatureRows":
        return FeatureRows(*(column[which] for column in self))

    @property
    def labels(self) -> np.ndarray:
        return (self.actual - self.base) / self.unit

    def weights(self, job: Job, loss: str) -> np.ndarray:
        """Weights, averaging one in each channel, that make the squared error of `labels` into `loss`."""

        check_choice("loss", loss, ("count", "relative"))
        base, unit, actual = self.base[..., None], self.unit[..., None], self.actual[..., None]
        if loss == "count":
            cost_of_unit = CountLoss.of(job.profile).call(base + unit, base)
        else:
            cost_of_unit = RelativeSquaredLoss.of(job.profile).call(actual, actual + unit)
        weights = np.asarray(cost_of_unit) * (self.actual >= job.profile.window.min_label)
        return weights / np.maximum(weights.mean(0), np.finfo(np.float32).tiny)


@dataclass
class RowMaker:
    """Makes `FeatureRows` with the feature layers of the networks.

    Attributes:
        network: From a batch to `flat_features`.
        scale: `[region, channel]`, what those layers divide counts by.
        seasonal: Whether forecasts are departures from typical demand, and not shares of the maximum.
    """

    network: Estimator
    scale: np.ndarray
    seasonal: bool

    @classmethod
    def of(cls, job: Job) -> Self:

        profile, seasonal = job.profile, job.profile.window.typical
        if profile.window.regions_per_example:
            raise InputError(
                "regions_per_example is for networks. To fit on fewer rows, lower epoch_targets."
            )
        inputs = profile.inputs()
        scale = output_scale(profile)
        return cls(KerasEstimator(keras.Model(inputs, flat_features(profile, inputs))), scale, seasonal)

    def __call__(self, inputs: Arrays, actual: np.ndarray | None = None) -> FeatureRows:
        features, minutes = self.network(inputs), inputs["minute"].repeat(len(self.scale))
        first = features[..., : self.scale.shape[1]]
        base, unit = np.zeros_like(first), np.broadcast_to(self.scale, first.shape)
        if self.seasonal:
            base, unit = typical_demand(first, self.scale)
        clock = np.c_[minutes % DAY_MINUTES, weekday(minutes)]
        columns = features, clock, base, unit, base if actual is None else actual
        return FeatureRows(
            *(column.reshape(len(minutes), -1).astype(np.float32, copy=False) for column in columns)
        )

    def training(self, job: Job) -> FeatureRows:
        rows, least = self._sample(job, job.batches(training=True)), job.profile.window.min_label
        if rows is None or (rows.actual.max(0) < least).any():
            raise InputError(
                f"{job.config.spec.name!r} has nothing to train on with min_label={least}: "
                "a channel has no count that large. Lower it, or use larger cells or steps."
            )
        return rows

    def validation(self, job: Job) -> FeatureRows | None:
        batches = job.validation_mask.any() and job.batches(training=False)
        return self._sample(job, batches) if batches else None

    def _sample(self, job: Job, batches: Any) -> FeatureRows | None:
        """The targets of `batches`, each once, or about `epoch_targets` of them."""
        most, rng = job.config.recipe.epoch_targets, np.random.default_rng(job.seed)
        share = max(most / max(batches.target_mask.sum() * len(self.scale), 1), 1 / MAP_SURPLUS)
        batches = replace(batches, epoch_targets=most * MAP_SURPLUS)
        seen, parts = np.zeros(0, np.int32), []
        for inputs, actual, weights in batches:
            # On small data an epoch comes to the same targets several times.
            minutes = np.where(weights.any(-1), inputs["minute"], -1)
            fresh, places = np.unique(minutes, return_index=True)
            is_fresh = np.isin(np.arange(minutes.size), places[~np.isin(fresh, seen)]).reshape(minutes.shape)
            seen = np.union1d(seen, fresh)
            if (kept := is_fresh[..., None] & (weights > 0) & (rng.random(weights.shape) < share)).any():
                parts.append(self(inputs, actual).take(kept.ravel()))
        return FeatureRows(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def state(self) -> State:
        return self.network.state() | {"scale": self.scale, "seasonal": np.array(self.seasonal)}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(KerasEstimator.restore(state), np.asarray(state["scale"]), bool(state["seasonal"]))
