"""The first and last layers of a demand model: from raw counts to features, and back to counts."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_st.data.clock import DAY_MINUTES, HOLIDAY
from keras_st.inputs.demand.features import Context, Features, Published, Seasonal
from keras_st.inputs.demand.features import region_scale as region_scale
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import FullPrecision, Table, serializable


@serializable
class TargetContext(FullPrecision):
    """The calendar and standardised weather of each target: the inputs to `[batch, run, 1, feature]`."""

    def __init__(
        self,
        holidays: Sequence[int] = (),
        means: Sequence[float] = (),
        spreads: Sequence[float] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.arithmetic = Context(holidays, means, spreads)
        self.built = True

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        return cls(**vars(Context.of(profile)))

    def call(self, inputs: dict[str, Any]) -> Any:
        return self.arithmetic(inputs, keras.ops)


@serializable
class SeasonalFeatures(FullPrecision):
    """Recent demand, measured against what is typical for the region and the time of week.

    Typical demand averages a smoothed time-of-week mean and a time-of-day mean for that type of day.
    A count's departure from it is divided by its Poisson noise and the root of the region's size.
    A frame or lag reads as typical as far as `observed` is below 1.
    Takes `profile.inputs()` and returns `Features`.

    Args:
        shape: The regions and channels.
        step_minutes: The length of a step.
        history: The frames in a window.
        lags: The lag of each frame in `counts`.
        seasonal_lags: Those among them at or near the target's time of day.
        holidays: Days since 1970.
    """

    def __init__(
        self,
        shape: Sequence[int],
        step_minutes: int,
        history: int,
        lags: Sequence[int],
        seasonal_lags: Sequence[int],
        holidays: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.settings = step_minutes, history, tuple(lags), tuple(seasonal_lags), tuple(holidays)
        self.typical = Table(((HOLIDAY + 1) * DAY_MINUTES // step_minutes, *shape, 2))
        self.scale = Table(tuple(shape))
        self.built = True

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        *settings, typical, scale = vars(Seasonal.of(profile)).values()
        layer = cls(scale.shape, *settings, name="seasonal")
        layer.set_weights([typical, scale])
        return layer

    @property
    def arithmetic(self) -> Seasonal:
        return Seasonal(*self.settings, self.typical.values, self.scale.values)

    def call(self, inputs: dict[str, Any]) -> Features:
        return self.arithmetic(inputs, keras.ops)

    def compute_output_spec(self, inputs: dict[str, Any]) -> Features:
        regions, channels = self.scale.values.shape
        widths = (2 * channels, 4 * channels + 5, 14 * channels + 1)
        return Features(*(keras.KerasTensor((None, None, regions, width)) for width in widths))


@serializable
class PaperFeatures(FullPrecision):
    """DMVST-Net's published inputs: counts over their maximum, their recent mean, and the position.

    An unknown frame reads as the region's mean. Takes `profile.inputs()` and returns `Features`.

    Args:
        shape: The regions and channels.
        history: The frames in a window.
        lead: How many earlier frames join each frame in its recent mean.
    """

    def __init__(self, shape: Sequence[int], history: int, lead: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.history = history
        self.lead = lead
        self.mean = Table(tuple(shape))
        self.maximum = Table((1,))
        self.position = Table((shape[0], 2))
        self.built = True

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        history, lead, *tables = vars(Published.of(profile)).values()
        layer = cls(profile.mean.shape, history, lead, name="published")
        layer.set_weights(tables)
        return layer

    @property
    def arithmetic(self) -> Published:
        return Published(self.history, self.lead, self.mean.values, self.maximum.values, self.position.values)

    def call(self, inputs: dict[str, Any]) -> Features:
        return self.arithmetic(inputs, keras.ops)

    def compute_output_spec(self, inputs: dict[str, Any]) -> Features:
        regions, channels = self.mean.values.shape
        return Features(*(keras.KerasTensor((None, None, regions, channels + extra)) for extra in (0, 2, 2)))


@serializable
class ToCounts(FullPrecision):
    """The last layer of a demand model: `scale[region, channel]` times its input.

    Given `regions[batch, picked]`, the input holds only those.

    Example:
        >>> kst.layers.ToCounts.of(np.array([[10.0], [30.0]]))(np.full((1, 1, 2, 1), 0.5)).numpy().ravel()
        array([ 5., 15.], dtype=float32)
    """

    def __init__(self, shape: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = Table(tuple(shape))
        self.built = True

    @classmethod
    def of(cls, scale: np.ndarray) -> Self:
        layer = cls(scale.shape, name="forecast")
        layer.scale.values.assign(scale)
        return layer

    def call(self, shares: Any, regions: Any = None) -> Any:
        return shares * (self.scale.values if regions is None else self.scale(regions)[:, None])

    def compute_output_shape(self, shares_shape: Any, regions_shape: Any = None) -> Any:
        return shares_shape
