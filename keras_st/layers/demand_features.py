"""The first layers of a demand model: from raw counts and minutes to features of about unit size."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from keras_st.data.clock import DAY_MINUTES, HOLIDAY
from keras_st.errors import InputError
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import FullPrecision, Table, broadcast_concat, serializable
from keras_st.layers.calendar import Calendar, day_kind
from keras_st.layers.window_lstm import shared_frames

# Departures from typical demand are small; this brings them near unit size.
GAIN = 3.0
LINEAR_RANGE = 4.0
WEATHER_LIMIT = 4.0
ROOT_OFFSET = 0.375  # Anscombe's, which steadies the variance of a count's root.


class Features(NamedTuple):
    """Each is `[batch, frame or run, region, feature]`; there are `history + run - 1` frames."""

    maps: Any
    """Demand in each frame, for a convolution."""
    steps: Any
    """Each frame's context, for a recurrent layer."""
    targets: Any
    """Each target's context, for the head."""


def region_scale(profile: DemandProfile) -> np.ndarray:
    """`[region, channel]`: mean demand, kept away from zero."""
    return profile.mean + 0.1 * profile.mean.mean() + 0.01


def output_scale(profile: DemandProfile) -> np.ndarray:
    """`[region, channel]`: what the options' features divide by, each region's size or the largest count."""
    return region_scale(profile) if profile.window.typical else np.full_like(profile.mean, profile.maximum)


def typical_demand(first_features: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Typical demand and the unit of departures from it, out of the first of `SeasonalFeatures`' targets."""
    unit = (first_features + 1) * scale
    return np.maximum((first_features + 1) * unit - ROOT_OFFSET, 0), unit


def _city_ratio(counts: Any, typical: Any) -> Any:
    total, usual = (ops.sum(maps, axis=2, keepdims=True) + 10 for maps in (counts, typical))
    return ops.log(total / usual)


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
        self.calendar = Calendar(2, holidays)
        self.means = np.array(means, np.float32)
        self.spreads = np.maximum(np.array(spreads, np.float32), 1e-6)
        self.built = True

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        return cls(profile.holidays, list(profile.schema.weather.values()), profile.weather_spread)

    def call(self, inputs: dict[str, Any]) -> Any:
        context = self.calendar(inputs["minute"])
        if len(self.means):
            # A reading far outside the fitted range must not throw the forecast.
            weather = ops.clip((inputs["weather"] - self.means) / self.spreads, -WEATHER_LIMIT, WEATHER_LIMIT)
            context = ops.concatenate([context, weather / WEATHER_LIMIT], axis=-1)
        return context[:, :, None]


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
        self.step_minutes = step_minutes
        self.history = history
        self.holidays = tuple(holidays)
        day = DAY_MINUTES // step_minutes
        # Each row averages some lags: yesterday's, last week's, and all near this time of day.
        self.lag_groups = np.array(
            [np.isin(lags, group) for group in ([day], [7 * day], seasonal_lags)], np.float32
        )
        self.typical = Table(((HOLIDAY + 1) * day, *shape, 2))
        self.scale = Table(tuple(shape))
        self.calendar = Calendar(1, holidays)
        self.built = True

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        if not profile.window.typical:
            raise InputError("SeasonalFeatures reads typical demand, so it needs the option typical=True.")
        schema, step = profile.schema, profile.layout.step_minutes
        layer = cls(
            profile.mean.shape,
            step,
            schema.window.history,
            schema.lags.tolist(),
            schema.seasonal_lags,
            profile.holidays,
            name="seasonal",
        )
        layer.typical.values.assign(profile.seasons.table)
        layer.scale.values.assign(region_scale(profile))
        return layer

    def call(self, inputs: dict[str, Any]) -> Features:
        history = self.history
        # Smoothing needs one more step on either side of the frames and targets.
        offsets = ops.arange(-history - 1, ops.shape(inputs["minute"])[1] + 1, dtype="int32")
        minutes = inputs["minute"][:, :1] + offsets * self.step_minutes
        means, correction = self.typical(self._slots(minutes)), inputs.get("held_out")
        weekly, daily = ops.unstack(means if correction is None else means + correction, axis=-1)
        typical = (daily[:, 1:-1] + (weekly[:, :-2] + 2 * weekly[:, 1:-1] + weekly[:, 2:]) / 4) / 2
        usual = ops.sqrt((typical + ROOT_OFFSET) / self.scale.values)
        past, expected = typical[:, :-1], typical[:, history:]

        trust = shared_frames(inputs["observed"], history)[..., None, None]
        counts = past + trust * (shared_frames(inputs["counts"], history) - past)
        departure, city = self._departure(counts, past), GAIN * _city_ratio(counts, past)
        maps = ops.concatenate([usual[:, :-1] - 1 + departure / GAIN, departure], axis=-1)
        change = GAIN * (usual[:, 1:] - usual[:, :-1])
        calendar = self.calendar(minutes[:, 1:-2])[:, :, None]
        steps = broadcast_concat([maps, change, city, ops.cast(ops.equal(trust, 0), "float32"), calendar])

        latest = history - 1
        lags = self._seasonal_lags(inputs, expected)
        rivals = [weekly[:, history + 1 : -1], daily[:, history + 1 : -1], counts[:, latest:], *lags]
        targets = [
            usual[:, history:] - 1,
            *(self._departure(rival, expected) for rival in rivals),
            *(_city_ratio(lag, expected) for lag in lags),
            departure[:, latest:],
            departure[:, latest - 1 : -1] if latest else departure,
            city[:, latest:],
            ops.log(self.scale.values / ops.mean(self.scale.values)),
            # Yesterday's count means less after a day of another type.
            ops.cast(day_kind(inputs["minute"] - DAY_MINUTES, self.holidays) >= 5, "float32")[
                ..., None, None
            ],
        ]
        return Features(maps, steps, broadcast_concat(targets))

    def compute_output_spec(self, inputs: dict[str, Any]) -> Features:
        regions, channels = self.scale.values.shape
        widths = (2 * channels, 4 * channels + 5, (8 + 2 * len(self.lag_groups)) * channels + 1)
        return Features(*(keras.KerasTensor((None, None, regions, width)) for width in widths))

    def _departure(self, counts: Any, typical: Any) -> Any:
        """Linear until far out, so that a forecast fed back as history reads like the mean of real counts."""
        spread = 2 * ops.sqrt((typical + 0.875) * self.scale.values)
        return GAIN * LINEAR_RANGE * ops.arcsinh((counts - typical) / spread / LINEAR_RANGE)

    def _slots(self, minutes: Any) -> Any:
        step_of_day = minutes % DAY_MINUTES // self.step_minutes
        return day_kind(minutes, self.holidays) * (DAY_MINUTES // self.step_minutes) + step_of_day

    def _seasonal_lags(self, inputs: dict[str, Any], typical: Any) -> list[Any]:
        """The mean of each group's known lags, or `typical` where it has none."""
        weights = self.lag_groups * inputs["observed"][:, :, None]
        known = ops.sum(weights, axis=-1)[..., None, None]
        totals = ops.einsum("brgl,brlnc->brgnc", weights, inputs["counts"])
        totals += ops.relu(1 - known) * typical[:, :, None]
        return ops.unstack(totals / ops.maximum(known, 1), axis=2)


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
        layer = cls(profile.mean.shape, profile.window.history, profile.window.lead, name="published")
        layer.mean.values.assign(profile.mean)
        layer.maximum.values.assign([profile.maximum])
        layer.position.values.assign(profile.layout.regions[["row", "col"]].to_numpy() / profile.layout.shape)
        return layer

    def call(self, inputs: dict[str, Any]) -> Features:
        length = self.history + self.lead
        known = shared_frames(inputs["observed"], length)[..., None, None]
        counts = (
            ops.where(known > 0, shared_frames(inputs["counts"], length), self.mean.values)
            / self.maximum.values
        )
        recent = sum(counts[:, back : back - self.lead or None] for back in range(self.lead + 1)) / (
            self.lead + 1
        )
        steps = broadcast_concat([recent, self.position.values])
        return Features(counts[:, self.lead :], steps, steps[:, self.history - 1 :])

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
