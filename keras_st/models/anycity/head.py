"""From a target's routines to its distribution."""

from typing import Any, ClassVar

import numpy as np
from keras import KerasTensor, ops

from keras_st.inputs.demand.days import KNOTS
from keras_st.layers.base import FullPrecision, serializable
from keras_st.models.anycity.routines import CHECKS
from keras_st.models.anycity.tensors import (
    Stage,
    Tensors,
    around,
    by_day,
    floats,
    log_ratio,
    other_channels,
    positions,
    squashed,
    swapped,
)

# Departures at the target's time of day are summed over this many of the last days.
LAST_DAYS = (1, 3, 7)
MAX_LOG_FACTOR = 6.0


@serializable
class Candidates(Stage):
    """Simple forecasts of each target, and the evidence by which to weigh and correct them.

    Returns:
        `forecasts`, `terms` and `features`, each `[example, target, feature, series]`; each series'
        `state[example, series, feature]`; and the `clock[example, target, 1, feature]`.
    """

    shapes: ClassVar = {
        "forecasts": (None, 21, None),
        "terms": (None, 24, None),
        "features": (None, None, 50),
        "state": (None, 101),
        "clock": (None, 1, 23),
    }

    def call(
        self, history: Tensors, recent: Tensors, routines: Tensors, clock: Any, inputs: Tensors
    ) -> Tensors:
        level, floor = history["level"][:, None], history["floor"][:, None]
        channels = ops.shape(inputs["counts"])[4]
        sharp, own = routines["sharp"], routines["own"]
        usual, last = ops.mean(own, 2, keepdims=True), history["counts"][:, -1, None, None]
        expected = ops.mean(routines["checked_own"], 2, keepdims=True)[:, -1, None]

        # A sparse series borrows the fine shape of its day, and its weekday's, from those around it.
        plain, fine, _ = ops.split(sharp, [1, 3], 2)
        shapes = ops.concatenate([fine, routines["broad"]], 2)
        views = (shapes, *_relatives(shapes, history["neighbours"]))
        fine, broad, newest = zip(*(ops.split(view, [2, 4], 2) for view in views), strict=True)
        borrowed = [broad[0] * (fine[view] + 0.1) / (broad[view] + 0.1) for view in (1, 2)]
        still = ops.zeros_like(usual)
        carried = [last + still, ops.relu(usual + last - expected)]
        forecasts = ops.concatenate([sharp, routines["calm"], routines["soft"], own, *borrowed, *carried], 2)

        contrasts = []
        for pair, lately in zip(broad, newest, strict=True):
            weekday, kind = ops.split(pair, 2, 2)
            contrasts += [log_ratio(ops.concatenate([weekday, lately], 2), kind, floor)]
        lately, unrest = _at_this_time(history, inputs["ahead"], channels)
        misses = _misses(history, routines)
        terms = [*contrasts, lately, log_ratio(plain, usual, floor), misses[:, None, :2] + still]
        terms = ops.concatenate(terms, 2)
        features = [
            squashed(log_ratio(ops.concatenate([forecasts, broad[0]], 2), usual, floor)),
            *(squashed(each) for each in (*contrasts, lately)),
            log_ratio(usual, ops.concatenate([level, expected], 2), floor) / 2,
            ops.log(usual + 0.05) / 3,
            ops.log(ops.concatenate([routines["unrest"], unrest], 2) + 0.1) / 2,
        ]
        return {
            "forecasts": forecasts,
            "terms": terms,
            "features": swapped(ops.concatenate(features, 2), 2, 3),
            "state": swapped(ops.concatenate([recent["features"], squashed(misses)], 1), 1, 2),
            "clock": ops.concatenate([clock[:, CHECKS:], 2 * routines["focus"]], -1)[:, :, None],
        }


@serializable
class CountDistribution(FullPrecision):
    """Mixes the candidates, corrects that by a weighted sum of log ratios, and spreads quantiles around it.

    Returns:
        `[example, target, region, channel, 1 + knot]`: the mean, then the quantiles at `KNOTS`, which rise.
    """

    @staticmethod
    def controls(candidates: Tensors, recent: Tensors) -> int:
        """How many numbers it needs for each target."""
        terms = candidates["terms"].shape[2] + recent["terms"].shape[1]
        return candidates["forecasts"].shape[2] + terms + 2 + len(KNOTS)

    def compute_output_spec(self, *_: Any) -> KerasTensor:
        return KerasTensor((None, None, None, None, 1 + len(KNOTS)))

    def call(
        self, controls: Any, candidates: Tensors, recent_terms: Any, history: Tensors, counts: Any
    ) -> Any:
        forecasts, terms = candidates["forecasts"], candidates["terms"]
        sizes = np.cumsum([forecasts.shape[2], terms.shape[2], recent_terms.shape[1], 1, 1, 1]).tolist()
        shares, slopes, recent_slopes, bias, spread, skew, gaps = ops.split(swapped(controls, 2, 3), sizes, 2)
        shares = ops.exp(8 * ops.tanh(shares / 8))
        mix = _total(shares * forecasts) / _total(shares) + 0.01 * ops.minimum(history["level"], 1)[:, None]
        factor = 0.1 * (_total(slopes * terms) + _total(recent_slopes * recent_terms[:, None]) + bias)
        mean = mix * ops.exp(ops.clip(factor, -MAX_LOG_FACTOR, MAX_LOG_FACTOR))

        scale = ops.sqrt(
            1 / 12 + mean + (ops.softplus(spread - 1.5) * (mean + history["floor"][:, None])) ** 2
        )
        # Row k adds up the gaps between the median and knot k, each as wide as a normal distribution's.
        outward = np.tri(len(KNOTS), len(KNOTS) - 1, -1) - (np.array(KNOTS[:-1]) < 0)
        offsets = ops.convert_to_tensor(outward * np.diff(KNOTS), "float32") @ ops.softplus(gaps + 0.5)
        outputs = ops.concatenate([mean, mean + scale * (0.3 * skew + offsets)], 2) * history["unit"][:, None]
        examples, _, _, regions, channels = ops.shape(counts)
        shape = (examples, ops.shape(outputs)[1], regions, channels, 1 + len(KNOTS))
        return ops.reshape(swapped(outputs, 2, 3), shape)


def _total(values: Any) -> Any:
    return ops.sum(values, 2, keepdims=True)


def _relatives(values: Any, neighbours: Any) -> tuple[Any, Any]:
    """`values[example, target, feature, series]`, summed over each neighbourhood, and over the city."""
    examples, targets, _, series = ops.shape(values)
    nearby = around(ops.reshape(values, (examples, -1, series)), neighbours)
    nearby = ops.reshape(nearby, (examples, targets, values.shape[2], series))
    return values + nearby, ops.sum(values, -1, keepdims=True)


def _misses(history: Tensors, routines: Tensors) -> Any:
    """`[example, feature, series]`: the last steps against their learnt routines."""
    actual, counted = (history[name][:, -CHECKS:] for name in ("counts", "comparable"))
    floor, (examples, _, series) = 1 + history["floor"], ops.shape(actual)
    pair = ops.stack([actual * counted, ops.mean(routines["checked_own"], 2) * counted], 2)
    pair = ops.reshape(pair, (examples, CHECKS, 2, series))
    views = [
        log_ratio(each[:, :, 0], each[:, :, 1], floor)
        for each in (pair, *_relatives(pair, history["neighbours"]))
    ]
    heads = log_ratio(actual[:, -1, None], routines["checked_sharp"][:, -1, 1:], floor) * counted[:, -1, None]
    return ops.concatenate([*views, heads], 1)


def _at_this_time(history: Tensors, ahead: Any, channels: Any) -> tuple[Any, Any]:
    """The last days' departures around each target's time of day, and how unsteady that time is."""
    examples, _, day = ops.shape(history["known"])
    series, spans = ops.shape(history["counts"])[2], len(LAST_DAYS)
    actual, usual, counted, departure = (
        by_day(history[name][:, -max(LAST_DAYS) * day :], day)
        for name in ("counts", "usual", "comparable", "departure")
    )
    sums = [ops.sum((each * counted)[:, -days:], 1) for each in (actual, usual) for days in LAST_DAYS]
    sums = ops.reshape(
        ops.stack([*sums, ops.sum(departure**2, 1), ops.sum(counted, 1)], 2), (examples, day, -1)
    )
    apart = ops.abs(ahead[..., None] % day - positions(day))
    hours = floats(ops.minimum(apart, day - apart)) * 24 / floats(day)
    near, wide = (
        ops.reshape(
            ops.relu(1 - hours / reach) @ sums, (examples, ops.shape(ahead)[1], 2 * spans + 2, series)
        )
        for reach in (0.75, 3.0)
    )
    shared = wide[:, :, : 2 * spans]
    others = ops.reshape(
        other_channels(ops.reshape(shared, (examples, -1, series)), channels), ops.shape(shared)
    )
    floor = 1 + history["floor"][:, None]
    ratios = [
        log_ratio(each[:, :, :spans], each[:, :, spans : 2 * spans], floor)
        for each in (near, wide, others, *_relatives(shared, history["neighbours"]))
    ]
    return ops.concatenate(ratios, 2), (wide[:, :, -2:-1] + 1) / (wide[:, :, -1:] + 1)
