"""Boosted trees on route totals and live traffic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import lightgbm
import numpy as np

from keras_st.data.clock import DAY_MINUTES, weekday
from keras_st.data.routes.routes import WINDOW_SLOTS
from keras_st.data.routes.usual import Usual, on_route
from keras_st.errors import check_count
from keras_st.inputs.batches import Arrays, Batches
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.job import Job

PATIENCE = 30
UNVALIDATED_SHARE = 0.2
SETTINGS = {
    "objective": "l1",
    "learning_rate": 0.05,
    "verbose": -1,
    "deterministic": True,
    "force_row_wise": True,
}


@dataclass
class EtaTrees(Usual, Estimator):
    """LightGBM on the log of a trip's time over its usual time.

    It reads the route's usual times, length, ends and kinds of road, the time of day, and the live
    times against the usual ones: on the route, around it, and of the driver.
    """

    metres: np.ndarray
    attributes: np.ndarray
    booster: bytes = b""

    @classmethod
    def fit(cls, job: Job, *, trees: int = 1_000, leaves: int = 31) -> Self:
        check_count("trees", trees)
        check_count("leaves", leaves, least=2)
        memory, validation = job.profile.memory, job.validation_mask.any() and job.batches(training=False)
        self = cls(**vars(job.profile.usual), metres=memory["metres"], attributes=memory["attributes"])
        settings = SETTINGS | {"num_leaves": leaves, "seed": job.seed}
        training = self._dataset(job.batches(training=True))
        if validation:
            stop = lightgbm.early_stopping(PATIENCE, verbose=False)
            booster = lightgbm.train(settings, training, trees, [self._dataset(validation)], callbacks=[stop])
        elif job.previous:
            earlier = job.previous.estimator._booster  # type: ignore[attr-defined]
            rounds = 1 + int(UNVALIDATED_SHARE * min(earlier.num_trees(), trees))
            booster = lightgbm.train(settings, training, rounds, init_model=earlier)
        else:
            booster = lightgbm.train(settings, training, 1 + int(UNVALIDATED_SHARE * trees))
        return replace(self, booster=booster.model_to_string().encode())

    def __call__(self, inputs: Arrays) -> np.ndarray:
        features, usual = self._features(inputs)
        return usual * np.exp(self._booster.predict(features))[:, None]

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.booster.decode())

    def _dataset(self, batches: Batches) -> lightgbm.Dataset:
        rows, labels = [], []
        for inputs, seconds, weights in batches:
            features, usual = self._features(inputs)
            rows.append(features[weights > 0])
            labels.append(np.log(np.abs(seconds).sum(1) / usual.sum(1))[weights > 0])
        return lightgbm.Dataset(np.concatenate(rows), np.concatenate(labels))

    def _features(self, inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
        links, minute, near = inputs["links"], inputs["minute"], inputs["traffic_links"]
        (usual, all_day), size = self.on_route(inputs), (links > 0).sum(1)
        total, metres = usual.sum(1), self.metres[links] * (links > 0)
        length, attributes = metres.sum(1), self.attributes[links]
        columns = [total, all_day.sum(1) / total, length, size, total / length, minute % DAY_MINUTES]
        columns += [weekday(minute) >= 5, np.einsum("bl,blf->bf", metres / length[:, None], attributes)]
        columns += [attributes[:, 0], attributes[np.arange(len(links)), size - 1]]
        around = self.at(near, minute, inputs["own"])[0]
        for at, times, traffic in (
            (links, usual, on_route(inputs, inputs["traffic"])),
            (near, around, inputs["traffic"]),
        ):
            counts = traffic[..., 4]
            taken = counts * self.metres[at][..., None] / np.maximum(traffic[..., 3], 1e-3)
            for slots in WINDOW_SLOTS:
                records = counts[..., -slots:].sum(-1) * (at > 0)
                columns += _against_usual(taken[..., -slots:].sum(-1) * (at > 0), records * times)
        if "driver_links" in inputs:
            driven = inputs["driver_links"]
            times = self.at(driven.reshape(-1, 1), inputs["driver_minutes"].ravel())[0].reshape(driven.shape)
            columns += _against_usual(inputs["driver_seconds"] * (driven > 0), times * (driven > 0))
        return np.column_stack(columns).astype(np.float32), usual


def _against_usual(taken: np.ndarray, usual: np.ndarray) -> list[np.ndarray]:
    return [(taken.sum(1) + 120) / (usual.sum(1) + 120), usual.sum(1)]
