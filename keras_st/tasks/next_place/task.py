"""The next-place task."""

from typing import TYPE_CHECKING, Any

import numpy as np

from keras_st.data.visits.sample import sample_visits
from keras_st.data.visits.visits import Visits
from keras_st.tasks.next_place.batches import MaskedBatches, NextBatches, VisitBatches
from keras_st.tasks.next_place.predictor import NextPlacePredictor
from keras_st.tasks.next_place.profile import VisitProfile
from keras_st.tasks.next_place.schema import History
from keras_st.tasks.task import Task

if TYPE_CHECKING:
    from keras_st.tasks.job import Job


class NextPlaceTask(Task):
    data_type = Visits
    options_type = History
    predictor_type = NextPlacePredictor
    headline = "mrr"
    naive = "frequent"
    higher_is_better = True

    def sample(self) -> Visits:
        return sample_visits(users=20, days=14)

    def profile(self, job: "Job") -> VisitProfile:
        return VisitProfile.of(job)

    def batches(self, job: "Job", targets: np.ndarray, *, training: bool) -> VisitBatches:
        kind = MaskedBatches if job.settings.task_options.masked else NextBatches
        return kind(job.profile, targets, job.settings.recipe, training, job.run.seed)

    def loss(self, profile: VisitProfile) -> Any:
        from keras_st.layers.place_softmax import ChoiceLoss

        return ChoiceLoss()
