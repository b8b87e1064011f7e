"""ConSTGAT: one attention over every neighbour's every recent slot."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from keras_st.errors import check_counts
from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.layers.base import Join, serializable
from keras_st.layers.graph_transformer import GraphTransformer
from keras_st.models.dueta.route_parts import RouteFeatures


def constgat(
    profile: RouteProfile,
    *,
    features: str = "relative",
    units: int = 32,
    node_units: int = 16,
    head_units: Sequence[int] = (64, 64),
) -> keras.Model:
    """The contextual spatial-temporal graph attention network of Fang et al. (KDD 2020).

    A window of three route links, with the departure, queries all pairs of a neighbour and a slot at
    once. It has `dueta`'s features, output and loss, and hides whole trips' traffic in training where
    the paper hides single inputs.

    Args:
        profile: The training data's graph and statistics.
        features: As in `dueta`.
        units: The width of a route link's state.
        node_units: The width of a pair's state.
        head_units: The widths of the hidden layers before the output.
    """
    check_counts(units=units, node_units=node_units)
    route = RouteFeatures(profile, features)
    context = layers.Conv1D(2 * units, 3, padding="same", activation="relu")
    links = context(route.unpadded(route.route_links(units)))

    # A bias for each slot tells the attention how old it is.
    by_slot = layers.EinsumDense(
        "bksf,fu->bksu", (None, route.inputs["traffic"].shape[2], node_units), bias_axes="su"
    )
    traffic, static = by_slot(route.slot_traffic()), layers.Dense(node_units)(Join()(route.lasting))
    pairs = layers.ReLU()(traffic + layers.Reshape((-1, 1, node_units))(static))
    pairs, places = EverySlot()(pairs, route.places, route.neighbours)
    hidden = GraphTransformer([places.shape[-1]], key_dim=node_units)(links, pairs, places)
    return route.model(hidden, head_units, "constgat")


@serializable
class EverySlot(keras.layers.Layer):
    """`[B, K, slots, F]` as `[B, K * slots, F]`, with the places of each route link's own and neighbours'."""

    def call(self, nodes: Any, places: Any, neighbours: Any) -> tuple[Any, Any]:
        slots, features = nodes.shape[2:]
        places = ops.concatenate([places[..., None], neighbours], -1)[..., None]
        pairs = ops.where(places < 0, -1, places * slots + ops.arange(slots, dtype="int32"))
        batch, length = ops.shape(places)[:2]
        return ops.reshape(nodes, (batch, -1, features)), ops.reshape(
            pairs, (batch, length, places.shape[2] * slots)
        )

    def compute_output_shape(
        self, nodes_shape: Any, places_shape: Any, neighbours_shape: Any
    ) -> tuple[Any, ...]:
        batch, _, slots, features = nodes_shape
        return (batch, None, features), (*places_shape, (neighbours_shape[-1] + 1) * slots)
