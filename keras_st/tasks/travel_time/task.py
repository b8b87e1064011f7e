"""The travel-time task."""

from typing import TYPE_CHECKING, Any

import numpy as np

from keras_st.data.routes.routes import Routes
from keras_st.tasks.task import Task
from keras_st.tasks.travel_time.batches import TripBatches
from keras_st.tasks.travel_time.predictor import TravelTimePredictor
from keras_st.tasks.travel_time.profile import RouteProfile
from keras_st.tasks.travel_time.schema import RouteOptions

if TYPE_CHECKING:
    from keras_st.tasks.job import Job


class TravelTimeTask(Task):
    data_type = Routes
    options_type = RouteOptions
    predictor_type = TravelTimePredictor
    headline = "mae"
    naive = "avg"

    def sample(self) -> Routes:
        from keras_st.data.routes.sample import sample_routes

        return sample_routes(days=4, trips_per_day=200, size=5)

    def profile(self, job: "Job") -> RouteProfile:
        return RouteProfile.of(job)

    def batches(self, job: "Job", targets: np.ndarray, *, training: bool) -> TripBatches:
        return TripBatches(job.profile, targets, job.settings.recipe, training, job.run.seed)

    def loss(self, profile: RouteProfile) -> Any:
        from keras_st.layers.route_losses import RouteLoss

        return RouteLoss.of(profile)

    def metrics(self) -> list[Any]:
        from keras_st.backend import keras
        from keras_st.layers.route_losses import route_error

        return [keras.metrics.MeanMetricWrapper(route_error, "mae")]
