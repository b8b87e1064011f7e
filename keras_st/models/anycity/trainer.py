"""Tuning the shipped weights to one city, as far as validation bears out."""

from dataclasses import replace

import numpy as np

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.demand.days import City
from keras_st.tasks.demand import quantiles
from keras_st.tasks.demand.direct import at_once
from keras_st.tasks.demand.trainer import DemandTrainer
from keras_st.tasks.job import Job
from keras_st.tasks.keras_estimator import KerasEstimator

# Less than this teaches only those days' accidents, and leaves too little to tell so by.
MIN_DAYS = 7
# With fewer days than this, the weights go only part of the way to the tuned ones.
FULL_DAYS = 60
SHARES = (0.0, 0.3, 0.6, 1.0)
# Each share is tried from so many origins, and on about this many targets for each of an epoch's.
MIN_ORIGINS, MAX_ORIGINS, CHECKED_TARGETS = 6, 48, 2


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
        if not job.config.recipe.epochs or days < MIN_DAYS:
            return self.build(job)
        if job.previous:
            job = replace(job, validation_mask=job.config.task.split(job.data, None))
        old, model = self.build(job).get_weights(), self.fit_stage(job, "tune")
        new, furthest = model.get_weights(), min(days / FULL_DAYS, 1)

        def move(share: float) -> None:
            model.set_weights(
                [a + np.float32(share * furthest) * (b - a) for a, b in zip(old, new, strict=True)]
            )

        origins, errors = _origins(job), []
        estimator = KerasEstimator(model, eager=len(origins) <= MIN_ORIGINS)
        for share in SHARES if len(origins) else ():
            move(share)
            errors.append(validation_errors(estimator, job, origins))
        move(SHARES[best_of(np.array(errors))] if errors else 1)
        return model


def best_of(errors: np.ndarray) -> int:
    """The row of `errors[candidate, kind]` with the least product, of those nowhere above the first."""
    return int(np.where((errors <= errors[0]).all(1), errors.prod(1), np.inf).argmin())


def validation_errors(estimator: KerasEstimator, job: Job, origins: np.ndarray) -> list[float]:
    """The absolute size of the errors at the first step and over a day, and the deciles' loss."""
    city, scored = City.of(job.profile.aligned), job.profile.targets & job.validation_mask[:, None]
    steps = origins[:, None] + np.arange(city.day)
    inside = steps.clip(max=len(scored) - 1)
    counted = scored[inside] & (steps == inside)[..., None]
    outputs = at_once(estimator, city, origins, city.day, job.profile.window)
    misses = (city.counts[inside] - outputs[..., 0]) * counted[..., None]
    deciles = quantiles.interpolated(
        outputs[counted][..., 1:].reshape(-1, outputs.shape[-1] - 1), quantiles.DECILES
    )
    loss = quantiles.pinball(city.counts[inside][counted].ravel(), deciles, quantiles.DECILES)
    return [float(np.linalg.norm(misses[:, 0])), float(np.linalg.norm(misses)), float(loss.sum())]


def _origins(job: Job) -> np.ndarray:
    city, steps = City.of(job.profile.aligned), np.flatnonzero(job.validation_mask)
    steps = steps[city.has_a_day(steps, job.profile.window.days)]
    wanted = CHECKED_TARGETS * job.config.recipe.epoch_targets // (city.day * city.counts[0].size)
    count = min(max(wanted, MIN_ORIGINS), MAX_ORIGINS, len(steps))
    # Golden-ratio spacing spreads them over the days without falling in step with the hours.
    return np.unique(steps[(np.arange(count) * 0.618034 % 1 * len(steps)).astype(int)])
