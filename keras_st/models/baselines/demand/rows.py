"""Demand as a table with a row per target and region, for the regressions and the trees."""

from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np

from keras_st.data.clock import DAY_MINUTES, weekday
from keras_st.errors import InputError, check_choice
from keras_st.inputs.batches import Arrays
from keras_st.inputs.demand.features import COUNT_POWER, FULL_FRAMES, Context, Published, Seasonal
from keras_st.inputs.tensors import broadcast_concat, latest_frames
from keras_st.models.baselines.demand.nearest import nearest_regions
from keras_st.tasks.estimator import State
from keras_st.tasks.job import Job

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
        if loss == "count":
            of_error = (self.base.clip(0) + 1) ** -COUNT_POWER
        else:
            of_error = max(float(job.profile.mean.mean()), 1e-3) ** -2 + self.actual.clip(1) ** -2
        weights = self.unit**2 * of_error * (self.actual >= job.profile.window.min_label)
        return weights / np.maximum(weights.mean(0), np.finfo(np.float32).tiny)


@dataclass
class RowMaker:
    """Makes `FeatureRows` of what DMVST-Net reads under the same options.

    Attributes:
        features, context: The arithmetic of its first layers.
        members, shares: `nearest_regions`.
    """

    features: Seasonal | Published
    context: Context
    members: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, job: Job) -> Self:
        profile = job.profile
        if profile.window.regions_per_example:
            raise InputError(
                "regions_per_example is for networks. To fit on fewer rows, lower epoch_targets."
            )
        features = Seasonal.of(profile) if profile.window.typical else Published.of(profile)
        members, shares = nearest_regions(profile.layout)
        return cls(features, Context.of(profile), members, shares.astype(np.float32))

    @property
    def seasonal(self) -> bool:
        """Whether forecasts are departures from typical demand, and not shares of the maximum."""
        return isinstance(self.features, Seasonal)

    def __call__(self, inputs: Arrays, actual: np.ndarray | None = None) -> FeatureRows:
        (maps, steps, targets), history = self.features(inputs), self.features.history
        parts = [targets]
        if self.seasonal:
            around = (self.shares[:, None] @ maps.take(self.members, axis=2))[..., 0, :]
            parts.append(latest_frames(broadcast_concat([steps, around]), history, FULL_FRAMES))
        features = broadcast_concat([*parts, latest_frames(maps, history, history), self.context(inputs)])
        (base, unit), minutes = self.features.base_and_unit(targets), inputs["minute"].repeat(maps.shape[2])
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
        share = max(most / max(batches.target_mask.sum() * len(job.profile.mean), 1), 1 / MAP_SURPLUS)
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
        parts = {"features": self.features, "context": self.context}
        state = {f"{name}.{key}": value for name, part in parts.items() for key, value in vars(part).items()}
        state |= {"members": self.members, "shares": self.shares}
        return {name: np.asarray(value) for name, value in state.items()}

    @classmethod
    def restore(cls, state: State) -> Self:
        if "model.keras" in state:
            state = cls._of_format_2(state).state()
        arrays: dict[str, Any] = {name: np.asarray(value) for name, value in state.items() if "/" not in name}

        def part(kind: Any, name: str) -> Any:
            values = (arrays[f"{name}.{field.name}"] for field in fields(kind))
            return kind(*(value if value.ndim else value.item() for value in values))

        features = part(Seasonal if "features.typical" in state else Published, "features")
        return cls(features, part(Context, "context"), arrays["members"], arrays["shares"])

    @classmethod
    def _of_format_2(cls, state: State) -> Self:
        """That format kept the tables in a network of `flat_features`."""
        from keras_st.tasks.keras_estimator import KerasEstimator

        import_module("keras_st.models.baselines.demand.flat_features")
        layers = {type(layer).__name__: layer for layer in KerasEstimator.restore(state).model.layers}
        features = layers["SeasonalFeatures" if "SeasonalFeatures" in layers else "PaperFeatures"]
        nearest = layers["NeighbourMean"].get_weights() if "NeighbourMean" in layers else np.zeros((2, 0))
        return cls(features.arithmetic, layers["TargetContext"].arithmetic, *nearest)
