"""The travel time that any model has to beat."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_st.data.routes.usual import Usual
from keras_st.inputs.batches import Arrays
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.job import Job


@dataclass
class LinkAverage(Usual, Estimator):
    """The sum of each link's mean time at this hour, on working days or at weekends."""

    @classmethod
    def fit(cls, job: Job) -> Self:
        return cls(**vars(job.profile.usual))

    def __call__(self, inputs: Arrays) -> np.ndarray:
        return self.on_route(inputs)[0]
