"""The periodic mobility model of Cho, Myers and Leskovec (KDD 2011)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from keras_st.data.clock import DAY_MINUTES
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.models.baselines.next_place.counting import Frequent, seen
from keras_st.tasks.job import Job

ROUNDS = 6
MIN_VARIANCE = 0.05**2  # Square kilometres.
CLOCK_SHARPNESS = 4


@dataclass
class PeriodicMixture(Frequent):
    """Two round Gaussians, "home" and "work", fitted by EM to the user's earlier visits.

    The next visit's time is not known, so each is weighted by how often it came next at this time
    of day. A place's score is the mixture's density there, times the place's share of all visits.
    """

    points: np.ndarray

    @classmethod
    def counted(cls, job: Job) -> Arrays:
        if not job.profile.points.any():
            raise InputError("'pmm' needs the places' coordinates. Give lat and lon, or use 'user_markov'.")
        return super().counted(job) | {"points": job.profile.points.astype(float)}

    def __call__(self, inputs: Arrays) -> np.ndarray:
        turn = inputs["minutes"] % DAY_MINUTES * (2 * math.pi / DAY_MINUTES)
        counted = (seen(inputs) & (inputs["places"] > 0)[:, None])[:, :, None]
        points = self.points[inputs["places"]][:, None]
        # `belongs` is [batch, run, state, visit]. It starts with the nights at home and the days at work.
        night = (1 + np.cos(turn))[:, None, None] / 2
        belongs = counted * np.concatenate([night, 1 - night], axis=2)
        for _ in range(ROUNDS):
            sizes = belongs.sum(-1, keepdims=True) + 1e-9
            means = belongs @ points / sizes
            variances = (belongs * _squares(means, points)).sum(-1, keepdims=True) / (
                2 * sizes
            ) + MIN_VARIANCE
            belongs = counted * softmax(np.log(sizes) + _log_density(means, variances, points), axis=2)
        now = np.take_along_axis(turn, inputs["at"], axis=1)[..., None, None]
        alike = np.exp(CLOCK_SHARPNESS * (np.cos(turn[:, None, None, :-1] - now) - 1))
        priors = (belongs[..., 1:] * alike).sum(-1, keepdims=True) + 0.5
        densities = logsumexp(np.log(priors) + _log_density(means, variances, self.points[1:]), axis=2)
        return densities + np.log(self.popular)


def _squares(means: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (means**2).sum(-1)[..., None] + (points**2).sum(-1)[..., None, :] - 2 * means @ points.mT


def _log_density(means: np.ndarray, variances: np.ndarray, points: np.ndarray) -> np.ndarray:
    return -_squares(means, points) / (2 * variances) - np.log(variances)
