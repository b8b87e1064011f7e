"""Losses on raw counts `[..., channel]`. Each is a plain mean, so it is right on several devices."""

from typing import Any, Self

from keras import ops

from keras_st.errors import check_choice
from keras_st.inputs.demand.features import COUNT_POWER
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import Loss, serializable


@serializable
class CountLoss(Loss):
    """Squared error over `(forecast + 1) ** power`, with no gradient through the divisor.

    Its minimum is still the mean, but quiet regions are not drowned by busy ones' noise.

    Args:
        unit: Divides the loss, to make it about 1 in any city.
        power: 0 is plain squared error, and 1 has the gradient of Poisson's likelihood.

    Example:
        >>> float(kst.layers.CountLoss(power=1)(np.array([[5.0]]), np.array([[3.0]])))
        1.0
    """

    def __init__(self, unit: float = 1.0, power: float = COUNT_POWER, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.unit = unit
        self.power = power

    @classmethod
    def of(cls, profile: DemandProfile, power: float = COUNT_POWER) -> Self:
        variance = profile.mean + 0.1 * profile.mean**2
        return cls(float((variance / (profile.mean + 1) ** power).mean()) + 1e-3, power)

    def call(self, actual: Any, forecast: Any) -> Any:
        divisor = ops.stop_gradient(ops.maximum(forecast, 0) + 1) ** self.power
        return ops.mean(ops.square(actual - forecast) / divisor, axis=-1) / self.unit


@serializable
class RelativeSquaredLoss(Loss):
    """DMVST-Net's loss: `(e / mean) ** 2 + (e / actual) ** 2`, so its γ is the squared mean label.

    Args:
        mean: The mean training label.
        min_label: Labels below this add nothing. The relative error of a zero is taken against 1.

    Example:
        >>> float(kst.layers.RelativeSquaredLoss(mean=8)(np.array([[16.0]]), np.array([[8.0]])))
        1.25
    """

    def __init__(self, mean: float = 1.0, min_label: float = 10, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean = mean
        self.min_label = min_label

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        return cls(max(float(profile.mean.mean()), 1e-3), profile.window.min_label)

    def call(self, actual: Any, forecast: Any) -> Any:
        weight = self.mean**-2 + ops.maximum(actual, 1) ** -2
        return ops.mean(
            ops.where(actual >= self.min_label, weight * ops.square(actual - forecast), 0), axis=-1
        )


def demand_loss(name: str, profile: DemandProfile) -> Loss:
    """The loss that the option `loss` names, in the data's scale."""
    check_choice("loss", name, ("count", "relative"))
    return (CountLoss if name == "count" else RelativeSquaredLoss).of(profile)
