"""The state of each series at the origin: what just happened to it and to its relatives."""

from typing import Any, ClassVar

from keras import ops

from keras_st.layers.base import serializable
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
    stacked,
    swapped,
)

LAST_STEPS = 3
# From and until how many hours ago.
SPANS = ((0, 1), (0, 3), (0, 8), (0, 24), (24, 48), (48, 72), (0, 72), (0, 168), (168, 336))
# Of the steps and the spans, those that each view offers the head as corrections.
OWN_TERMS, RELATIVE_TERMS = (0, 1, 3, 4, 5, 6, 9, 10), (0, 4, 6)
HABIT_DAYS = 21
# Kin are sought among this many of the busiest series, so that the cost is linear in the regions.
LANDMARKS = 128


@serializable
class Recent(Stage):
    """Compares the latest steps, hours and days with their usual values.

    It does so in six views: the series, its region's other channels, its neighbours, the city, the
    series whose departures go with its own, and those whose departures come a step before.

    Returns:
        `features` and `terms`, `[example, feature, series]`, of which the second are log ratios that
        the head may apply; each series' `noise`; and `days[example, day, series, feature]`.
    """

    shapes: ClassVar = {
        "features": (91, None),
        "terms": (23, None),
        "noise": (1, None),
        "days": (None, None, 12),
    }

    def call(self, history: Tensors, counts: Any) -> Tensors:
        _, _, day, _, channels = ops.shape(counts)
        comparable, level, floor = history["comparable"], history["level"], history["floor"]
        actual, usual = history["counts"] * comparable, history["usual"] * comparable
        spans = _spans(ops.shape(actual)[1], day)
        sums, rows = ops.concatenate([spans @ actual, spans @ usual], 1), LAST_STEPS + len(SPANS)
        habits, noise, kin = _habits(history, day, channels)
        views = [
            sums,
            other_channels(sums, channels),
            around(sums, history["neighbours"]),
            ops.sum(sums, -1, keepdims=True) + 0 * sums,
        ]
        ratios = [log_ratio(view[:, :rows], view[:, rows:], 1 + floor) for view in views]
        sizes = [ops.log(view[:, rows + row, None] + 1) / 4 - 1 for view in views for row in (0, 6)]
        scores = 2 * (ops.sqrt(sums[:, :rows] + 0.375) - ops.sqrt(sums[:, rows:] + 0.375)) / noise
        spread = noise / ops.sqrt(sums[:, rows:] + 1 + floor)
        ratios += [ops.tanh(ops.clip(scores, -20, 20) @ marks @ weights * spread) for marks, weights in kin]
        features = [
            squashed(ops.concatenate([*ratios[:4], ratios[4][:, :7], ratios[5][:, :5]], 1)),
            squashed(scores[:, :7] / 8),
            *sizes,
            *habits,
            ops.log(noise),
            ops.log(ops.maximum(level, 0.003)) / 3,
            log_ratio(sums[:, rows, None], level, floor) / 2,
            _rows((spans @ comparable) / ops.maximum(ops.sum(spans, 1, keepdims=True), 1), (0, 4, 6)),
            ops.log(ops.sum(comparable, 1, keepdims=True) / floats(day) + 1) / 2 - 1,
            ops.log(floats(day) / 24) / 2 + 0 * level,
        ]
        terms = [_rows(ratios[0], OWN_TERMS), *(_rows(each, RELATIVE_TERMS) for each in ratios[1:])]
        return {
            "features": ops.concatenate(features, 1),
            "terms": ops.concatenate(terms, 1),
            "noise": noise,
            "days": _days(history, by_day(actual, day), by_day(usual, day), noise, habits[2]),
        }


def _rows(values: Any, rows: tuple[int, ...]) -> Any:
    return ops.stack([values[:, row] for row in rows], 1)


def _spans(steps: Any, day: Any) -> Any:
    """`[span, time]`: marks each of the last steps, then each of `SPANS`."""
    ago = steps - 1 - positions(steps)
    marks = [ago == step for step in range(LAST_STEPS)]
    marks += [ops.logical_and(24 * ago >= start * day, 24 * ago < end * day) for start, end in SPANS]
    return floats(ops.stack(marks))


def _habits(history: Tensors, day: Any, channels: Any) -> tuple[list[Any], Any, list[Any]]:
    """How each series' departures have behaved: their correlations, their size, and its kin's weights."""
    departure, comparable = (history[name][:, -HABIT_DAYS * day :] for name in ("departure", "comparable"))
    steps = ops.sum(comparable, 1, keepdims=True) + 4
    noise = ops.sqrt(ops.sum(departure**2, 1, keepdims=True) / steps + 0.4 / steps + 0.01)
    scores = ops.clip(departure / noise, -4, 4)
    scores = scores * ops.rsqrt(ops.sum(scores**2, 1, keepdims=True) + 4)

    def delayed(values: Any, lag: Any) -> Any:
        earlier = positions(ops.shape(values)[1]) - lag
        return ops.take(values, ops.maximum(earlier, 0), 1) * floats(earlier >= 0)[:, None]

    def correlation(other: Any) -> Any:
        return 2 * ops.sum(scores * other, 1, keepdims=True)

    previous, city = delayed(scores, 1), ops.sum(departure * ops.sqrt(history["level"]), -1, keepdims=True)
    city = city * ops.rsqrt(ops.sum(city**2, 1, keepdims=True) + 1)
    habits = [correlation(previous), *(correlation(delayed(scores, lag)) for lag in (day // 8 + 1, day))]
    habits += [correlation(city), correlation(other_channels(previous, channels)) / floats(channels)]
    habits += [ops.sum(scores * ops.abs(scores), 1, keepdims=True) * 2]

    series = ops.shape(scores)[2]
    count = min(series, LANDMARKS) if isinstance(series, int) else ops.minimum(series, LANDMARKS)
    landmarks = floats(ops.top_k(history["level"][:, 0], count)[1][:, None] == positions(series)[:, None])
    kin = []
    for leading in (scores, previous):
        alike = swapped(leading @ landmarks, 1, 2) @ scores * (1 - swapped(landmarks, 1, 2))
        weights = ops.square(ops.square(ops.relu(alike)))
        weights = weights / (ops.sum(weights, 1, keepdims=True) + 1e-4)
        habits.append(2 * ops.sum(weights * alike, 1, keepdims=True))
        kin.append((landmarks, weights))
    return habits, noise, kin


def _days(history: Tensors, actual: Any, usual: Any, noise: Any, persistence: Any) -> Any:
    """How each earlier day went for each series, and how like the present it was."""
    _, days, day, _ = ops.shape(actual)
    floor, age = 2 + history["floor"], floats(days - positions(days))[:, None]
    totals, expected, evening = ops.sum(actual, 2), ops.sum(usual, 2), day - day // 6 - 1
    whole = log_ratio(totals, expected, floor)
    end = log_ratio(ops.sum(actual[:, :, evening:], 2), ops.sum(usual[:, :, evening:], 2), floor)
    city = log_ratio(ops.sum(totals, -1, keepdims=True), ops.sum(expected, -1, keepdims=True), 2)
    lately = log_ratio(ops.sum(totals[:, -3:], 1)[:, None], ops.sum(expected[:, -3:], 1)[:, None], floor)
    eve = ops.concatenate([0 * end[:, :1], end[:, :-1]], 1)
    gaps = (whole, whole - whole[:, -1:], whole - lately, whole - city, eve - end[:, -1:])
    unrest = ops.mean(by_day(history["departure"], day) ** 2, 2) / noise**2
    return stacked(
        [
            squashed(whole),
            *(squashed(ops.abs(gap)) for gap in gaps),
            squashed(lately),
            ops.log(unrest + 0.2),
            ops.mean(by_day(history["comparable"], day), 2),
            ops.log(age) - 2,
            ops.log(history["level"] + 0.1) / 3,
            persistence,
        ]
    )
