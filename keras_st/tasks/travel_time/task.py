"""The travel-time task."""

from typing import Any

import numpy as np

from keras_st.data.routes.routes import Routes
from keras_st.inputs.travel_time.batches import RouteBatches
from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.inputs.travel_time.schema import RouteOptions
from keras_st.tasks.task import Task
from keras_st.tasks.travel_time.predictor import TravelTimePredictor

# An update holds out one new trip in this many to calibrate on, if that makes enough.
HELD_OUT_EVERY = 4
MIN_HELD_OUT = 300


class TravelTimeTask(Task):
    data_type = Routes
    options_type = RouteOptions
    profile_type = RouteProfile
    predictor_type = TravelTimePredictor
    primary_metric = "mae"
    baseline = "avg"

    def sample(self) -> Routes:
        from keras_st.data.routes.sample import sample_routes

        return sample_routes(days=4, trips_per_day=200, size=5)

    def update_data(self, predictor: Any, data: Routes) -> tuple[Routes, np.ndarray]:
        """Trips from all hours after the fitted period. A late file says little about tomorrow's errors."""
        held_out = np.zeros(len(data.times), bool)
        held_out[np.flatnonzero(data.times >= predictor.card.period[1])[1::HELD_OUT_EVERY]] = True
        return data, held_out & (held_out.sum() >= MIN_HELD_OUT)

    def batches_type(self, options: RouteOptions) -> type[RouteBatches]:
        return RouteBatches

    def endpoints(self, predictor: Any) -> dict[str, Any]:
        from keras_st.tasks.travel_time.signatures import endpoints

        return endpoints(predictor)

    def loss(self, profile: RouteProfile) -> Any:
        from keras_st.layers.route_losses import RouteLoss

        return RouteLoss.of(profile)

    def metrics(self) -> list[Any]:
        from keras_st.backend import keras
        from keras_st.layers.route_losses import route_error

        return [keras.metrics.MeanMetricWrapper(route_error, "mae")]
