"""What a travel-time model knows of each link: its usual time, and live traffic against that."""

from typing import Any, Self

import numpy as np
from keras import ops

from keras_st.data.clock import HOUR_SLOTS, hour_slot
from keras_st.data.routes.routes import WINDOW_SLOTS
from keras_st.data.routes.usual import ALL_DAY, shrunk
from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.layers.base import FullPrecision, Table, serializable

RATIOS = (0.2, 5.0)
MIN_SPEED = 1e-3


@serializable
class UsualTimes(FullPrecision):
    """`Usual.at` in the graph.

    Called on `links[B, K]`, `minutes` (`[B]` or `[B, K]`) and optionally `own[B, K, 4]`, it gives each
    link's usual seconds, its usual speed, and `[B, K, 5]` features: the log of that time, of its pace and
    of the all-day mean over it, and how many traversals stand behind the two means.
    """

    def __init__(self, links: int, rows: int, seconds: float, pace: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seconds, self.pace = seconds, pace
        self.prior, self.metres, self.rows = Table((links,)), Table((links,)), Table((links,), "int32")
        self.tally = Table((rows * (HOUR_SLOTS + 1), 2))

    @classmethod
    def of(cls, profile: RouteProfile) -> Self:
        memory, typical = profile.memory, profile.typical
        layer = cls(len(memory["rows"]), len(memory["tally"]), typical["link"], typical["pace"], name="usual")
        for name in ("prior", "metres", "rows", "tally"):
            values = getattr(layer, name).values
            values.assign(memory[name].reshape(values.shape))
        return layer

    def call(self, links: Any, minutes: Any, own: Any = None) -> tuple[Any, Any, Any]:
        hours = hour_slot(ops.reshape(minutes, (ops.shape(links)[0], -1)))
        first = self.rows(links) * (HOUR_SLOTS + 1)
        sums = ops.concatenate([self.tally(first + ALL_DAY), self.tally(first + hours)], -1)
        total, count, hour_total, hour_count = ops.unstack(
            sums if own is None else ops.relu(sums - own), axis=-1
        )
        usual, mean = shrunk(self.prior(links), total, count, hour_total, hour_count)
        speed = self.metres(links) / usual
        logs = [ops.log(ratio) for ratio in (usual / self.seconds, speed * self.pace, mean / usual)]
        return usual, speed, ops.stack([*logs, ops.log1p(count) / 4 - 1, ops.log1p(hour_count) / 2], -1)

    def compute_output_shape(self, links_shape: Any) -> tuple[Any, ...]:
        return tuple(links_shape), tuple(links_shape), (*links_shape, 5)


@serializable
class PooledTraffic(FullPrecision):
    """`traffic[B, K, slots, 5]` and usual speeds, to `[B, K, 4]` for the last 15 and 60 minutes.

    First comes the log of each window's time over the usual one, shrunk to zero where records are few;
    then how many there are.
    """

    def call(self, traffic: Any, speed: Any) -> Any:
        slots, statistics = traffic.shape[2:]
        # As products with constant matrices, the slices and sums run several times faster.
        flat, pick = (
            ops.reshape(traffic, (-1, slots * statistics)),
            np.eye(slots * statistics, dtype="float32"),
        )
        mean, count = (ops.matmul(flat, pick[:, column::statistics]) for column in (3, 4))
        ratio = ops.clip(ops.reshape(speed, (-1, 1)) / ops.maximum(mean, MIN_SPEED), *RATIOS)
        windows = (np.arange(slots)[::-1, None] < WINDOW_SLOTS).astype("float32")
        total, records = ops.matmul(ratio * count, windows), ops.matmul(count, windows)
        features = ops.concatenate([3 * ops.log((total + 2) / (records + 2)), ops.log1p(records) / 2], -1)
        return ops.reshape(features, (*ops.shape(speed), features.shape[-1]))

    def compute_output_shape(self, traffic_shape: Any, speed_shape: Any) -> tuple[Any, ...]:
        return (*speed_shape, 2 * len(WINDOW_SLOTS))


@serializable
class SlotTraffic(FullPrecision):
    """Scales `traffic[B, K, slots, 5]`, keeping its shape. An empty slot is all zero.

    With usual speeds `[B, K]`, the four speeds become logs of time over usual time; without, they
    stay speeds, in units of `1 / pace`.
    """

    def __init__(self, pace: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pace = pace

    def call(self, traffic: Any, speed: Any = None) -> Any:
        speeds, count = traffic[..., :4], traffic[..., 4:]
        if speed is None:
            scaled = ops.minimum(speeds * self.pace, RATIOS[1]) * ops.minimum(count, 1)
        else:
            ratio = ops.clip(speed[..., None, None] / ops.maximum(speeds, MIN_SPEED), *RATIOS)
            scaled = ops.log(ratio) * (count / (count + 1))
        return ops.concatenate([scaled, ops.log1p(count) / 2], -1)

    def compute_output_shape(self, traffic_shape: Any) -> Any:
        return traffic_shape
