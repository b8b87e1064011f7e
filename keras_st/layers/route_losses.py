"""The loss on a route's link times, where zero marks padding.

A negative time is no measurement, but a share of its route's total. It counts only towards that total.
"""

from typing import Any, Self

from keras import ops

from keras_st.inputs.travel_time.profile import RouteProfile
from keras_st.layers.base import Loss, serializable


@serializable
def route_error(actual: Any, predicted: Any) -> Any:
    """Each route's absolute error in seconds."""
    return ops.abs(ops.sum(predicted - ops.abs(actual), axis=-1))


@serializable
class RouteLoss(Loss):
    """DuETA's loss: the mean Huber loss on links plus the relative error of the route.

    Args:
        unit: The seconds in which link errors are measured.
        delta: Where, in that unit, the Huber loss turns linear.
        link_weight: The weight of the Huber term.
        error_weight: The weight of a further term, the route's error in seconds. For a route with no
            measured link it also replaces the relative error, which would make a long detour count less.

    Example:
        >>> seconds = np.array([[30.0, 50.0]])
        >>> float(kst.layers.RouteLoss(link_weight=0)(seconds, 1.25 * seconds))
        0.25
    """

    def __init__(
        self,
        unit: float = 60.0,
        delta: float = 0.5,
        link_weight: float = 1.0,
        error_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.unit, self.delta, self.link_weight, self.error_weight = unit, delta, link_weight, error_weight

    @classmethod
    def of(cls, profile: RouteProfile, balanced: bool = True) -> Self:
        """In the data's own scale. `balanced` weights the links up and adds the route's error."""
        unit = 3.5 * profile.typical["link"]
        return (
            cls(unit, link_weight=30.0, error_weight=1 / profile.typical["route"]) if balanced else cls(unit)
        )

    def call(self, actual: Any, predicted: Any) -> Any:
        used = ops.cast(actual != 0, predicted.dtype)
        errors = ops.where(actual > 0, ops.abs(predicted - actual), 0) / self.unit
        inner = ops.minimum(errors, self.delta)
        huber = ops.sum(inner * (errors - inner / 2), -1) / ops.sum(used, -1)
        route = route_error(actual, predicted * used)
        per_second = 1 / ops.sum(ops.abs(actual), -1)
        if self.error_weight:
            per_second = self.error_weight + ops.where(actual[..., 0] < 0, self.error_weight, per_second)
        return self.link_weight * huber + route * per_second
