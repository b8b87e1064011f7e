"""DeepTravel: a bidirectional LSTM along the route."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import keras
from keras import layers

from keras_st.errors import check_count
from keras_st.models.route_parts import RouteFeatures

if TYPE_CHECKING:
    from keras_st.tasks.travel_time.profile import RouteProfile


def deeptravel(profile: "RouteProfile", *, units: int = 32, head_units: Sequence[int] = (64,)) -> keras.Model:
    """The network of Zhang et al. (IJCAI 2018), on links as DuETA's paper runs it.

    It has `dueta`'s features, output and loss, so the two differ only in how links inform each other.

    Args:
        profile: The training data's statistics.
        units: The width of a link's state and of each direction's LSTM.
        head_units: The widths of the hidden layers before the output.
    """
    check_count("units", units)
    route = RouteFeatures(profile)
    along = layers.Bidirectional(layers.LSTM(units, return_sequences=True))
    hidden = along(route.route_links(units), mask=route.inputs["links"] > 0)
    return route.model(hidden, head_units, "deeptravel")
