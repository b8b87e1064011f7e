"""The next-place task."""

from typing import Any

from keras_st.data.visits.sample import sample_visits
from keras_st.data.visits.visits import Visits
from keras_st.inputs.next_place.batches import MaskedBatches, NextVisitBatches, VisitBatches
from keras_st.inputs.next_place.profile import VisitProfile
from keras_st.inputs.next_place.schema import History
from keras_st.tasks.next_place.predictor import NextPlacePredictor
from keras_st.tasks.task import Task


class NextPlaceTask(Task):
    data_type = Visits
    options_type = History
    profile_type = VisitProfile
    predictor_type = NextPlacePredictor
    primary_metric = "mrr"
    baseline = "frequent"
    higher_is_better = True

    def sample(self) -> Visits:
        return sample_visits(users=20, days=14)

    def batches_type(self, options: History) -> type[VisitBatches]:
        return MaskedBatches if options.masked else NextVisitBatches

    def endpoints(self, predictor: Any) -> dict[str, Any]:
        from keras_st.tasks.next_place.signatures import endpoints

        return endpoints(predictor)

    def loss(self, profile: VisitProfile) -> Any:
        from keras_st.layers.place_softmax import ChoiceLoss

        return ChoiceLoss()
