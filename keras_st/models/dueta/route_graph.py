"""Finding each route link's neighbours among the links that a request brings traffic for."""

from typing import Any, Self

from keras import ops

from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.layers.base import FullPrecision, Table, serializable

FAR = 2**20


@serializable
class Neighbourhood(FullPrecision):
    """Lays the congestion-sensitive graph over a batch of routes.

    Called on `links[B, L]` and the ascending `nodes[B, K]`, it gives:

    - `[B, L]`: each route link's place among the nodes;
    - `[B, L, neighbours]`: its neighbours' places, or -1 where it has none;
    - `[B, K, 3]`: DuETA's route identifier, then its position code (hops from the origin) in two forms.
    """

    def __init__(self, links: int, neighbours: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.links, self.neighbours = links, neighbours
        self.graph = Table((links, 1 + neighbours), "int32")

    @classmethod
    def of(cls, profile: RouteProfile) -> Self:
        graph = profile.memory["graph"]
        layer = cls(len(graph), graph.shape[1] - 1, name="congestion_graph")
        layer.graph.values.assign(graph)
        return layer

    def call(self, links: Any, nodes: Any) -> tuple[Any, Any, Any]:
        (batch, width), wanted = ops.shape(nodes), self.graph(links)
        example = ops.arange(batch, dtype="int32")[:, None]
        keys, wanted_keys = nodes + example * self.links, wanted + example[..., None] * self.links
        found = ops.searchsorted(ops.reshape(keys, (-1,)), ops.reshape(wanted_keys, (-1,)))
        found = ops.reshape(ops.cast(found, "int32"), ops.shape(wanted))
        places = ops.where(wanted > 0, found - example[..., None] * width, -1)

        def soonest(columns: slice, extra_hops: int) -> Any:
            position = ops.arange(ops.shape(links)[1], dtype="int32")[None, :, None] + extra_hops
            lead = ops.reshape(ops.where(wanted[..., columns] > 0, FAR - position, 0), (-1,))
            most = ops.segment_max(lead, ops.reshape(found[..., columns], (-1,)), batch * width)
            return FAR - ops.maximum(ops.reshape(most, (batch, width)), 0)

        on_route = soonest(slice(1), 0)
        hops = ops.cast(ops.minimum(on_route, soonest(slice(None), 1)), self.compute_dtype)
        codes = [ops.cast(on_route < FAR, self.compute_dtype), ops.exp(-hops / 4), ops.log1p(hops) / 3]
        return places[..., 0], places[..., 1:], ops.stack(codes, -1)

    def compute_output_shape(self, links_shape: Any, nodes_shape: Any) -> tuple[Any, ...]:
        return tuple(links_shape), (*links_shape, self.neighbours), (*nodes_shape, 3)
