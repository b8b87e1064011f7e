"""Tuning the shipped weights to one city, as far as validation bears out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.demand.days import KNOTS, City
from keras_st.inputs.demand.schema import WholeDays
from keras_st.tasks.demand.direct import at_once
from keras_st.tasks.demand.quantiles import DECILES, interpolated, pinball
from keras_st.tasks.demand.trainer import DemandTrainer
from keras_st.tasks.job import Job
from keras_st.tasks.keras_estimator import KerasEstimator

# Few days teach only their own accidents, and their validation days share those. So tuning begins at the
# first of these numbers of days, and has its full strength at the second.
MIN_DAYS, FULL_DAYS = 14, 60
# The tuned weights themselves have learnt one city's weather by heart. On held-out cities, points less
# than halfway to them did best on the days after validation.
SHARES = (0.0, 0.2, 0.4)
# Each share is tried on the busiest regions, from enough origins to give twice an epoch's targets.
MAX_REGIONS = 300
MIN_ORIGINS, MAX_ORIGINS = 6, 48


class TuningTrainer(DemandTrainer):
    """Trains on, then keeps the point between the old and new weights that does best on validation.

    A point must be no worse than the old weights by any of three errors, so at worst those stay.
    """

    def train(self, job: Job) -> keras.Model:
        if job.source is not None:
            raise InputError("'anycity' has learnt from other cities already. Leave source= out.")
        if not job.config.model_options["pretrained"]:
            return self.fit_stage(job)
        days = job.data.observed.sum() / job.data.layout.steps_per_day
        if not job.config.recipe.epochs or days <= MIN_DAYS:
            return self.build(job)
        if job.previous:
            job = replace(job, validation_mask=job.config.task.split(job.data, None))
        old, model = self.build(job).get_weights(), self.fit_stage(job, "tune")
        new, furthest = model.get_weights(), min((days - MIN_DAYS) / (FULL_DAYS - MIN_DAYS), 1)

        def move(share: float) -> None:
            model.set_weights(
                [a + np.float32(share * furthest) * (b - a) for a, b in zip(old, new, strict=True)]
            )

        trial, errors = Trial.of(job), []
        estimator = KerasEstimator(model, eager=len(trial.origins) <= MIN_ORIGINS)
        for share in SHARES if len(trial.origins) else ():
            move(share)
            errors.append(trial.errors(estimator))
        move(SHARES[best_of(np.array(errors))] if errors else SHARES[-1])
        return model


def best_of(errors: np.ndarray) -> int:
    """The row of `errors[candidate, kind]` with the least product, of those nowhere above the first."""
    return int(np.where((errors <= errors[0]).all(1), errors.prod(1), np.inf).argmin())


@dataclass(frozen=True)
class Trial:
    """Whole-day forecasts of the counts that are `scored[time, region]`."""

    city: City
    scored: np.ndarray
    origins: np.ndarray
    window: WholeDays

    @classmethod
    def of(cls, job: Job) -> Self:
        profile = job.profile
        city, scored = City.of(profile.aligned), profile.targets & job.validation_mask[:, None]
        if profile.window.regions_per_example and len(profile.mean) > MAX_REGIONS:
            busiest = np.argsort(-profile.mean.sum(1))[:MAX_REGIONS]
            city, scored = city.part(busiest, 0, len(scored)), np.pad(scored[:, busiest], [(0, 0), (0, 1)])
        steps = np.flatnonzero(job.validation_mask)
        steps = steps[city.has_a_day(steps, profile.window.days)]
        wanted = 2 * job.config.recipe.epoch_targets // (city.day * city.counts[0].size)
        count = min(max(wanted, MIN_ORIGINS), MAX_ORIGINS, len(steps))
        # Golden-ratio spacing spreads them over the days without falling in step with the hours.
        origins = np.unique(steps[(np.arange(count) * 0.618034 % 1 * len(steps)).astype(int)])
        return cls(city, scored, origins, profile.window)

    def errors(self, estimator: KerasEstimator) -> list[float]:
        """The size of the errors at the first step and over the day, and the deciles' loss."""
        steps = self.origins[:, None] + np.arange(self.city.day)
        inside = steps.clip(max=len(self.scored) - 1)
        actual, counted = self.city.counts[inside], self.scored[inside] & (steps == inside)[..., None]
        outputs = at_once(estimator, self.city, self.origins, self.city.day, self.window)
        misses = (actual - outputs[..., 0]) * counted[..., None]
        deciles = interpolated(outputs[counted][..., 1:].reshape(-1, len(KNOTS)), DECILES)
        loss = pinball(actual[counted].ravel(), deciles, DECILES).sum()
        return [float(each) for each in (np.linalg.norm(misses[:, 0]), np.linalg.norm(misses), loss)]
