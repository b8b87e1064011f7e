"""What a travel-time model knows of the route as a whole, of its turns and of its driver."""

from typing import Any, Self

import keras
from keras import ops

from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.layers.base import FullPrecision, Rearranging, Table, serializable
from keras_st.layers.sequences import shifted

DRIVER_WINDOWS = (60, 24 * 60)
MAX_LOG_FACTOR = 5.0


@serializable
class Unpadded(Rearranging):
    """Zeroes `values[B, L, ...]` where `links[B, L]` is padding."""

    def call(self, values: Any, links: Any) -> Any:
        used = ops.cast(links > 0, values.dtype)
        return values * (used if len(values.shape) == 2 else used[..., None])

    def compute_output_shape(self, values_shape: Any, links_shape: Any) -> Any:
        return values_shape


@serializable
class Turns(keras.layers.Layer):
    """`links[B, L]` to the codes `[B, L, 2]` of the turns into and out of each; 0 for a rare turn."""

    def __init__(self, shape: tuple[int, ...], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = Table(shape, "int32")

    @classmethod
    def of(cls, profile: RouteProfile) -> Self:
        turns = profile.turns
        layer = cls(turns.shape, name="route_turns")
        layer.table.values.assign(turns)
        return layer

    def call(self, links: Any) -> Any:
        targets, codes = ops.unstack(self.table(links), axis=2)
        out = ops.max(ops.where(targets == shifted(links, -1)[..., None], codes, 0), axis=-1)
        return ops.stack([shifted(out, 1), out], -1)

    def compute_output_spec(self, links: Any) -> Any:
        return keras.KerasTensor((*links.shape, 2), "int32")


@serializable
class RouteShape(FullPrecision):
    """Where each link lies on its route, and the route's totals.

    Called on each link's usual seconds `[B, L]`, usual speed, `shapes[B, L, 6]` and pooled traffic, all
    zero on padding, it gives three things: `[B, L, 4]` for the usual time before and after the link,
    `[B, L, 4]` for the angles of its turns, and `[B, 1, 8]` for the route's usual time, length,
    straightness, turning and mean traffic.

    Args:
        link, route: The mean seconds of a link and of a route.
        pace: The mean seconds a metre.
    """

    def __init__(self, link: float, route: float, pace: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.link, self.route, self.pace = link, route, pace

    def call(self, usual: Any, speed: Any, shapes: Any, traffic: Any) -> tuple[Any, Any, Any]:
        total, metres = (ops.sum(values, 1, keepdims=True) for values in (usual, usual * speed))
        passed = ops.cumsum(usual, axis=1)
        around = ops.relu(ops.stack([passed - usual, total - passed], -1)) / self.link
        position = ops.concatenate([ops.log1p(around) / 2 - 1, ops.exp(-around / 2.4)], -1)

        east, north = ops.unstack(shapes[..., 4:], axis=-1)
        next_east, next_north = ops.unstack(shifted(shapes[..., 2:4], -1), axis=-1)
        goes_on = next_east**2 + next_north**2
        bend, left = goes_on - east * next_east - north * next_north, east * next_north - north * next_east
        turn = ops.stack([bend, left], -1)

        straightness = ops.norm(ops.sum(shapes[..., :2], 1, keepdims=True), axis=-1) / metres
        turning = ops.log1p(ops.relu(ops.sum(bend, 1, keepdims=True)) * 1000 / metres)
        totals = [
            ops.log(total / self.route),
            ops.log(metres * self.pace / self.route),
            straightness,
            turning,
        ]
        live = ops.matmul((usual / total)[:, None], traffic)
        whole = ops.concatenate([ops.stack(totals, -1), live], -1)
        return position, ops.concatenate([shifted(turn, 1), turn], -1), whole

    def compute_output_shape(self, usual_shape: Any, traffic_shape: Any) -> tuple[Any, ...]:
        return (*usual_shape, 4), (*usual_shape, 4), (usual_shape[0], 1, 4 + traffic_shape[-1])


@serializable
class DriverPace(FullPrecision):
    """The driver's latest traversals `[B, M]`, as `[B, 1, 4]`: their time over the usual, and how much.

    Each comes for the last hour and for all that were given. `prior` seconds are added to both sums.
    """

    def __init__(self, prior: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prior = prior

    def call(self, links: Any, seconds: Any, usual: Any, minutes: Any, now: Any) -> Any:
        features = []
        for window in DRIVER_WINDOWS:
            counted = ops.cast((links > 0) & (now[:, None] - minutes <= window), seconds.dtype)
            taken, expected = (ops.sum(v * counted, 1) for v in (ops.minimum(seconds, 5 * usual), usual))
            features += [
                8 * ops.log((taken + self.prior) / (expected + self.prior)),
                ops.log1p(expected / self.prior),
            ]
        return ops.stack(features, -1)[:, None]

    def compute_output_shape(self, links_shape: Any) -> tuple[Any, ...]:
        return links_shape[0], 1, 2 * len(DRIVER_WINDOWS)


@serializable
class ToSeconds(FullPrecision):
    """Outputs `[B, L, 1]` to positive link times: as a log factor on `usual`, or else through a softplus.

    Args:
        unit: The seconds for a softplus of one.
        trust: The share of the log factor that is kept outside training.
    """

    def __init__(self, unit: float = 1.0, trust: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.unit, self.trust = unit, trust

    def call(self, outputs: Any, usual: Any = None, training: bool = False) -> Any:
        if usual is None:
            return self.unit * (ops.softplus(outputs[..., 0]) + 1e-3)
        factor = ops.clip(outputs[..., 0], -MAX_LOG_FACTOR, MAX_LOG_FACTOR)
        return usual * ops.exp(factor if training else self.trust * factor)

    def compute_output_shape(self, outputs_shape: Any) -> Any:
        return outputs_shape[:-1]
