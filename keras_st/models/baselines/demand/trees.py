"""Gradient-boosted trees, from LightGBM or XGBoost: one set per channel, pooled over the regions."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from tqdm import tqdm

from keras_st.errors import check_count, require
from keras_st.inputs.batches import Arrays
from keras_st.models.baselines.demand import linear
from keras_st.models.baselines.demand.rows import FeatureRows, RowMaker
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.job import Job

START_ALPHA = 1e-3
# The errors of a forecast grow about as this power of it, so that quiet and busy regions can share leaves.
ERROR_POWER = 0.75


class Sample(NamedTuple):
    """One channel's rows, as the libraries take them."""

    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


@dataclass
class BoostedTrees(Estimator):
    """Trees on the features of `dmvst` under the same preset. An epoch is one round of boosting.

    With typical demand they start from a ridge regression, because trees are poor at the weighted
    sum of lags that makes up most of a forecast.

    Attributes:
        row_maker: From a batch to features.
        start: The regression's coefficients.
        files: `"fit/<channel>"` and `"update/<channel>"`, in the library's own format. Each update
            replaces the last one's trees, so that a nightly job does not make the model grow.
    """

    row_maker: RowMaker
    start: np.ndarray
    files: dict[str, bytes]

    @staticmethod
    @abstractmethod
    def _load(file: bytes) -> Any:
        """The function from features to the trees' sum."""

    @classmethod
    def _fit(cls, job: Job, loss: str, grow: Any) -> Self:
        """`grow(training, validation)` returns the file of one channel's trees."""
        row_maker, rng = RowMaker.of(job), np.random.default_rng(job.seed)
        rows, held_out = row_maker.training(job), row_maker.validation(job)
        if job.previous:
            previous: Any = job.previous.estimator
            kept = {name: file for name, file in previous.files.items() if name.startswith("fit/")}
            before, stage = cls(row_maker, previous.start, kept), "update"
        else:
            products = (
                linear.moments(rows, rows.weights(job, loss)) if row_maker.seasonal else np.zeros((0, 0, 0))
            )
            start = np.array([linear.solve(channel, START_ALPHA) for channel in products])
            before, stage = cls(row_maker, start, {}), "fit"
        training, validation = (part and before._samples(job, part, loss) for part in (rows, held_out))
        files = dict(before.files)
        label = f"{job.config.spec.name} {'refit' if job.previous else 'fit'}"
        for channel, sample in enumerate(tqdm(training, label, unit="channel", disable=not job.run.verbose)):
            tested = validation[channel] if validation and validation[channel].weights.any() else None
            files[f"{stage}/{channel}"] = grow(_thinned(sample, rng), tested)
        return cls(row_maker, before.start, files)

    def __call__(self, inputs: Arrays) -> np.ndarray:
        forecast = self._advanced(self.row_maker(inputs)).base
        return forecast.reshape(*inputs["minute"].shape, *inputs["counts"].shape[-2:])

    def _advanced(self, rows: FeatureRows) -> FeatureRows:
        """`rows` with this model's forecast as their base, and the features and unit that its trees use."""
        columns, base, unit = [rows.features], rows.base.copy(), rows.unit
        if len(self.start):
            departures = linear.departures(rows, self.start)
            base = np.maximum(base + unit * departures, 0)
            columns, unit = [*columns, rows.clock, departures, base], (base + 0.375) ** ERROR_POWER
        features = np.hstack(columns)
        for channel, trees in self._boosters:
            base[:, channel] += unit[:, channel] * trees(features)
        return rows._replace(features=features, base=base, unit=unit)

    def _samples(self, job: Job, rows: FeatureRows, loss: str) -> list[Sample]:
        rows = self._advanced(rows)
        channels = zip(rows.labels.T.copy(), rows.weights(job, loss).T.copy(), strict=True)
        return [Sample(rows.features, labels, weights) for labels, weights in channels]

    @cached_property
    def _boosters(self) -> list[tuple[int, Any]]:
        return [(int(name.split("/")[1]), self._load(self.files[name])) for name in sorted(self.files)]

    def state(self) -> State:
        return self.row_maker.state() | {"start": self.start} | self.files

    @classmethod
    def restore(cls, state: State) -> Self:
        files = {name: bytes(file) for name, file in state.items() if "/" in name}
        return cls(RowMaker.restore(state), np.asarray(state["start"]), files)


def _thinned(sample: Sample, rng: np.random.Generator) -> Sample:
    """Fewer of the light rows, such as empty cells, each weighing more: the same loss in half the time."""
    kept = rng.random(len(sample.weights)) < sample.weights
    return Sample(sample.features[kept], sample.labels[kept], np.maximum(sample.weights[kept], 1))


class LightGBM(BoostedTrees):
    """Leaf-wise trees of up to `leaves` leaves."""

    @classmethod
    def fit(cls, job: Job, *, loss: str = "count", leaves: int = 63) -> Self:
        import lightgbm

        check_count("leaves", leaves, least=2, most=2**17)
        recipe = job.config.recipe
        settings = {
            "learning_rate": recipe.learning_rate,
            "num_leaves": leaves,
            "min_data_in_leaf": 100,
            "lambda_l2": 100,
            "feature_fraction": 0.3,
            "early_stopping_round": recipe.patience,
            "seed": job.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }

        def grow(training: Sample, validation: Sample | None) -> bytes:
            parts = filter(None, (training, validation))
            rows, *held_out = (lightgbm.Dataset(p.features, p.labels, weight=p.weights) for p in parts)
            stopping = {} if validation else {"early_stopping_round": 0}
            booster = lightgbm.train(settings | stopping, rows, recipe.epochs, held_out)
            return booster.model_to_string().encode()

        return cls._fit(job, loss, grow)

    @staticmethod
    def _load(file: bytes) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=file.decode()).predict


class XGBoost(BoostedTrees):
    """Level-wise trees, `depth` deep."""

    @classmethod
    def fit(cls, job: Job, *, loss: str = "count", depth: int = 6) -> Self:
        xgboost = require("xgboost", "baselines")
        check_count("depth", depth, most=30)
        recipe = job.config.recipe
        settings = {"eta": recipe.learning_rate, "max_depth": depth, "seed": job.seed, "verbosity": 0}
        if job.profile.window.typical:
            settings |= {"min_child_weight": 100, "lambda": 100, "colsample_bynode": 0.3}

        def grow(training: Sample, validation: Sample | None) -> bytes:
            rows, held_out = (
                part and xgboost.DMatrix(part.features, part.labels, weight=part.weights)
                for part in (training, validation)
            )
            stopping = validation and recipe.patience
            booster = xgboost.train(
                settings,
                rows,
                recipe.epochs,
                evals=[(held_out, "validation")] if stopping else None,
                callbacks=[xgboost.callback.EarlyStopping(rounds=stopping, save_best=True)]
                if stopping
                else None,
                verbose_eval=False,
            )
            return bytes(booster.save_raw("ubj"))

        return cls._fit(job, loss, grow)

    @staticmethod
    def _load(file: bytes) -> Any:
        return require("xgboost", "baselines").Booster(model_file=bytearray(file)).inplace_predict
