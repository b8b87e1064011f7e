"""From raw counts and minutes to features of about unit size.

`ops` is NumPy for the regressions and the trees, which thus need no TensorFlow, and `keras.ops` in a layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from keras_st.data.clock import DAY_MINUTES
from keras_st.data.demand.calendar import SATURDAY, SpecialDays, day_kinds
from keras_st.errors import InputError
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.inputs.tensors import broadcast_concat, calendar_features, shared_frames

# Departures from typical demand are small; this brings them near unit size.
GAIN = 3.0
LINEAR_RANGE = 4.0
WEATHER_LIMIT = 4.0
ROOT_OFFSET = 0.375  # Anscombe's, which steadies the variance of a count's root.
# A row of features holds this many frames with their context, and the others without.
FULL_FRAMES = 3
# Squared errors are divided by this power of the forecast.
COUNT_POWER = 0.75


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


@dataclass(frozen=True)
class Context:
    """The calendar and standardised weather of each target, `[batch, run, 1, feature]`."""

    holidays: SpecialDays
    means: Sequence[float]
    spreads: Sequence[float]

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        return cls(profile.holidays, list(profile.schema.weather.values()), profile.weather_spread)

    def __call__(self, inputs: dict[str, Any], ops: Any = np) -> Any:
        context = calendar_features(inputs["minute"], 2, self.holidays, ops)
        if len(self.means):
            means, spreads = np.array([self.means, self.spreads], np.float32)
            scores = (inputs["weather"] - means) / spreads.clip(1e-6)
            # A reading far outside the fitted range must not throw the forecast.
            weather = ops.clip(scores, -WEATHER_LIMIT, WEATHER_LIMIT) / WEATHER_LIMIT
            context = ops.concatenate([context, weather], axis=-1)
        return context[:, :, None]


@dataclass(frozen=True)
class Seasonal:
    """The arithmetic of the layer `SeasonalFeatures`, which describes it."""

    step_minutes: int
    history: int
    lags: Sequence[int]
    seasonal_lags: Sequence[int]
    holidays: SpecialDays
    typical: Any
    scale: Any

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        if not profile.window.typical:
            raise InputError("SeasonalFeatures reads typical demand, so it needs the option typical=True.")
        schema, tables = profile.schema, _float32(profile.seasons.table, region_scale(profile))
        lags = schema.window.history, schema.lags.tolist(), schema.seasonal_lags
        return cls(profile.layout.step_minutes, *lags, profile.holidays, *tables)

    def __call__(self, inputs: dict[str, Any], ops: Any = np) -> Features:
        history = self.history
        # Smoothing needs one more step on either side of the frames and targets.
        offsets = ops.arange(-history - 1, ops.shape(inputs["minute"])[1] + 1, dtype="int32")
        minutes = inputs["minute"][:, :1] + offsets * self.step_minutes
        means, correction = ops.take(self.typical, self._slots(minutes, ops), axis=0), inputs.get("held_out")
        weekly, daily = ops.unstack(means if correction is None else means + correction, axis=-1)
        typical = (daily[:, 1:-1] + (weekly[:, :-2] + 2 * weekly[:, 1:-1] + weekly[:, 2:]) / 4) / 2
        usual = ops.sqrt((typical + ROOT_OFFSET) / self.scale)
        past, expected = typical[:, :-1], typical[:, history:]

        trust = shared_frames(inputs["observed"], history, ops)[..., None, None]
        counts = past + trust * (shared_frames(inputs["counts"], history, ops) - past)
        departure, city = self._departure(counts, past, ops), GAIN * _city_ratio(counts, past, ops)
        maps = ops.concatenate([usual[:, :-1] - 1 + departure / GAIN, departure], axis=-1)
        change = GAIN * (usual[:, 1:] - usual[:, :-1])
        calendar = calendar_features(minutes[:, 1:-2], 1, self.holidays, ops)[:, :, None]
        is_unknown = ops.array(ops.equal(trust, 0), "float32")
        steps = broadcast_concat([maps, change, city, is_unknown, calendar], ops)

        latest = history - 1
        lags = self._seasonal_lags(inputs, expected, ops)
        rivals = [weekly[:, history + 1 : -1], daily[:, history + 1 : -1], counts[:, latest:], *lags]
        # Yesterday's count means less after a day of another type.
        after_day_off = day_kinds(inputs["minute"] - DAY_MINUTES, self.holidays, ops) >= SATURDAY
        targets = [
            usual[:, history:] - 1,
            *(self._departure(rival, expected, ops) for rival in rivals),
            *(_city_ratio(lag, expected, ops) for lag in lags),
            departure[:, latest:],
            departure[:, latest - 1 : -1] if latest else departure,
            city[:, latest:],
            ops.log(self.scale / ops.mean(self.scale)),
            ops.array(after_day_off, "float32")[..., None, None],
        ]
        return Features(maps, steps, broadcast_concat(targets, ops))

    def base_and_unit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Typical demand and the unit of departures from it, out of the features of the `targets`."""
        root = targets[..., : self.scale.shape[1]] + 1
        return np.maximum(root * (unit := root * self.scale) - ROOT_OFFSET, 0), unit

    def _departure(self, counts: Any, typical: Any, ops: Any) -> Any:
        """Linear until far out, so that a forecast fed back as history reads like the mean of real counts."""
        spread = 2 * ops.sqrt((typical + 0.875) * self.scale)
        return GAIN * LINEAR_RANGE * ops.arcsinh((counts - typical) / spread / LINEAR_RANGE)

    def _slots(self, minutes: Any, ops: Any) -> Any:
        step_of_day = minutes % DAY_MINUTES // self.step_minutes
        return day_kinds(minutes, self.holidays, ops) * (DAY_MINUTES // self.step_minutes) + step_of_day

    def _seasonal_lags(self, inputs: dict[str, Any], typical: Any, ops: Any) -> list[Any]:
        """Yesterday's count, last week's and the mean near this time of day; `typical` where unknown."""
        day = DAY_MINUTES // self.step_minutes
        groups = np.array(
            [np.isin(self.lags, each) for each in (day, 7 * day, self.seasonal_lags)], "float32"
        )
        weights = groups * inputs["observed"][:, :, None]
        known = ops.sum(weights, axis=-1)[..., None, None]
        totals = ops.einsum("brgl,brlnc->brgnc", weights, inputs["counts"])
        totals += ops.maximum(1 - known, 0) * typical[:, :, None]
        return ops.unstack(totals / ops.maximum(known, 1), axis=2)


@dataclass(frozen=True)
class Published:
    """The arithmetic of the layer `PaperFeatures`, which describes it."""

    history: int
    lead: int
    mean: Any
    maximum: Any
    position: Any

    @classmethod
    def of(cls, profile: DemandProfile) -> Self:
        position = profile.layout.regions[["row", "col"]].to_numpy() / profile.layout.shape
        tables = _float32(profile.mean, [profile.maximum], position)
        return cls(profile.window.history, profile.window.lead, *tables)

    def __call__(self, inputs: dict[str, Any], ops: Any = np) -> Features:
        length = self.history + self.lead
        known = shared_frames(inputs["observed"], length, ops)[..., None, None]
        counts = ops.where(known > 0, shared_frames(inputs["counts"], length, ops), self.mean) / self.maximum
        shifted = [counts[:, back : back - self.lead or None] for back in range(self.lead + 1)]
        steps = broadcast_concat([sum(shifted) / len(shifted), self.position], ops)
        return Features(counts[:, self.lead :], steps, steps[:, self.history - 1 :])

    def base_and_unit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A forecast is a share of the maximum."""
        base = np.zeros((*targets.shape[:2], *self.mean.shape), np.float32)
        return base, base + self.maximum


def _city_ratio(counts: Any, typical: Any, ops: Any) -> Any:
    total, usual = (ops.sum(maps, axis=2, keepdims=True) + 10 for maps in (counts, typical))
    return ops.log(total / usual)


def _float32(*tables: Any) -> list[np.ndarray]:
    return [np.asarray(table, np.float32) for table in tables]
