"""What each series usually does, and how far it departed from that at every step of its history."""

from typing import Any, ClassVar

from keras import ops

from keras_st.data.clock import DAY_MINUTES
from keras_st.inputs.demand.days import CALENDAR_BEFORE, NEIGHBOURS
from keras_st.layers.base import serializable
from keras_st.models.anycity.tensors import Stage, Tensors, by_day, floats, gather, positions, swapped

# The small hours belong to the evening before.
DAY_TURNS = 4 * 60
SUNDAY = 6
# Series are rescaled to levels that pre-training saw: the largest counts down, and small fractions up.
MAX_LEVEL = 3000.0
FRACTION_LEVEL = 50.0
# Leading zeros are no demand of zero if they last this long and this many trips are missing from them.
UNOPENED_DAYS = 3
UNOPENED_TRIPS = 20


@serializable
class History(Stage):
    """Lays raw history out by series, one for each region and channel, beside its usual values.

    A step's usual value is a weighted mean of the same time on the other days, chiefly those of its
    weekday and kind. It fills the gaps, and departures from it are what the later layers read.

    Returns:
        `counts`, `usual`, `comparable` and `departure`, each `[example, time, series]`; the `level`,
        `unit` and `floor` of each series, `[example, 1, series]`; `known[example, day, slot]`, for the
        city; and each series' `neighbours`.
    """

    shapes: ClassVar = {
        **dict.fromkeys(("counts", "usual", "comparable", "departure", "known"), (None, None)),
        **dict.fromkeys(("level", "unit", "floor"), (1, None)),
        "neighbours": (None, NEIGHBOURS),
    }

    def call(self, inputs: Tensors) -> Tensors:
        examples, days, day, regions, channels = ops.shape(inputs["counts"])
        flat = (examples, days * day, regions * channels)
        known = ops.reshape(ops.broadcast_to(inputs["known"][..., None], ops.shape(inputs["counts"])), flat)
        counts = ops.reshape(inputs["counts"], flat) * known
        known = known * _opened(counts, known, day)
        total, steps = ops.sum(counts, 1, keepdims=True), ops.maximum(ops.sum(known, 1, keepdims=True), 1)
        unit = _unit(counts, total / steps)
        counts, level = counts / unit, (total / unit + 0.1) / steps

        dates = date_of(inputs["minute"], positions(days * day)[None] - days * day, day)
        weights = _other_days(inputs["calendar"], ops.reshape(dates, (examples, days, day)))
        sums, support = (
            ops.reshape(swapped(weights @ swapped(by_day(each, day), 1, 2), 1, 2), flat)
            for each in (counts, known)
        )
        usual = (sums + 1e-6 * level) / (support + 1e-6)
        counts, comparable = counts + (1 - known) * usual, known * floats(support > 0)
        near = inputs["neighbours"][:, :, None] * channels + positions(channels)[:, None]
        return {
            "counts": counts,
            "usual": usual,
            "comparable": comparable,
            # On this scale Poisson noise has a variance of one at any level.
            "departure": 2 * (ops.sqrt(counts + 0.375) - ops.sqrt(usual + 0.375)) * comparable,
            "level": level,
            "unit": unit,
            "floor": 0.25 + 0.02 * level,
            "known": ops.max(inputs["known"], -1),
            "neighbours": ops.reshape(near, (examples, regions * channels, near.shape[-1])),
        }


def date_of(minute: Any, ahead: Any, day: Any) -> Any:
    """The row of the calendar for the steps `ahead[example, step]` of the origin, which is step 0."""
    step = DAY_MINUTES // day
    return (
        minute[:, None] % DAY_MINUTES + ahead * step + step // 2 - DAY_TURNS
    ) // DAY_MINUTES + CALENDAR_BEFORE


def day_facts(calendar: Any, dates: Any) -> Tensors:
    """What the calendar says of `dates[example, a, b]`."""
    today, before, after = (gather(calendar, dates + shift) for shift in (0, -1, 1))
    holiday, off, weekday = today[..., 0], today[..., 1], today[..., 2]
    return {
        "holiday": holiday,
        "off": off,
        "off_before": before[..., 1],
        "off_after": after[..., 1],
        "weekday": weekday,
        "acts_as": weekday + holiday * (SUNDAY - weekday),
    }


def likeness(one: Tensors, other: Tensors, distance: Any) -> Any:
    """The log of the weight that a day has in another's usual value, `distance` days away."""
    kind, weekday = (floats(one[name] == other[name]) for name in ("off", "acts_as"))
    return 4 * kind + 2 * weekday - other["holiday"] * (1 - one["holiday"]) - distance / 28


def _other_days(calendar: Any, dates: Any) -> Any:
    """`[example, slot, day, other day]`: the weights behind each usual value."""
    # A slot falls either before the day turns or after it, so there are only two sets of weights.
    examples = ops.shape(dates)[0]
    ends = ops.stack([dates[..., 0], dates[..., -1]], 1)
    facts, days = day_facts(calendar, ends), positions(ops.shape(dates)[1])
    distance = floats(ops.abs(days[:, None] - days))
    one, other = ({name: ops.expand_dims(fact, axis) for name, fact in facts.items()} for axis in (3, 2))
    weights = ops.exp(likeness(one, other, distance)) * floats(distance > 0)
    return ops.take(
        ops.reshape(weights, (2 * examples, *ops.shape(distance))),
        dates[:, 0] - dates[:, 0, :1] + 2 * positions(examples)[:, None],
        0,
    )


def _opened(counts: Any, known: Any, day: Any) -> Any:
    """Zero before a region opened, and one elsewhere."""
    steps = floats(positions(ops.shape(counts)[1]))[:, None]
    first = ops.min(steps + 1e9 * floats(counts <= 0), 1, keepdims=True)
    early = floats(steps < first)
    idle, every = (ops.sum(each, 1, keepdims=True) for each in (known * early, known))
    missing = idle * ops.sum(counts, 1, keepdims=True) / ops.maximum(every - idle, floats(day))
    return 1 - early * floats(idle >= UNOPENED_DAYS * floats(day)) * floats(missing > UNOPENED_TRIPS)


def _unit(counts: Any, level: Any) -> Any:
    fractional = ops.max(counts - ops.floor(counts), 1, keepdims=True) > 0
    smallest = ops.where(fractional, ops.clip(level / FRACTION_LEVEL, 1e-20, 1), 1.0)
    return ops.maximum(level / MAX_LEVEL, smallest)
