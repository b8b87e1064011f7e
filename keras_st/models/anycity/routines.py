"""Attention over earlier days, which gives each target its routines."""

import math
from typing import Any, ClassVar

from keras import ops

from keras_st.data.clock import DAY_MINUTES
from keras_st.layers.base import serializable
from keras_st.models.anycity.history import date_of, day_facts, likeness
from keras_st.models.anycity.tensors import (
    Stage,
    Tensors,
    blurred,
    floats,
    gather,
    log_ratio,
    positions,
    squashed,
    stacked,
    swapped,
)

# The last steps are forecast too, to show how each routine is doing.
CHECKS = 2
# A head's prior: its taste for the same kind of day and the same weekday, and the days that it looks back.
SHARED_HEADS = ((4, 3, 30), (4, 0, 30), (4, 0, 2.5), (2, 3, 5))
OWN_HEADS = ((4, 2, 20), (4, 1, 6))
OUTLIER = 1.5


@serializable
class DayPairs(Stage):
    """Pairs each target with the same time on every earlier day.

    Returns:
        Each pair's `features`, its `priors` by head and its `rows` in the history, all
        `[example, target, day, ...]`; and the `clock[example, target, feature]`.
    """

    shapes: ClassVar = {
        "features": (None, None, 24),
        "priors": (None, None, 7),
        "rows": (None, None),
        "clock": (None, 18),
    }

    def call(self, history: Tensors, inputs: Tensors) -> Tensors:
        examples, days, day = ops.shape(history["known"])
        checks = ops.broadcast_to(positions(CHECKS) - CHECKS, (examples, CHECKS))
        ahead = ops.concatenate([checks, inputs["ahead"]], 1)
        rows = ahead[..., None] % day + day * positions(days)
        age = (ahead[..., None] + days * day - rows) // day
        dates = date_of(inputs["minute"], ahead, day)[..., None]
        target, earlier = (day_facts(inputs["calendar"], each) for each in (dates, dates - age))
        same = {name: floats(target[name] == earlier[name]) for name in target}
        known = gather(ops.reshape(history["known"], (examples, -1, 1)), rows)[..., 0] * floats(age > 0)
        age, waited = floats(ops.maximum(age, 1)), floats(days - positions(days))

        minute = (inputs["minute"][:, None] + ahead * (DAY_MINUTES // day)) % DAY_MINUTES
        angle = floats(minute)[..., None] * (2 * math.pi / DAY_MINUTES)
        fine = floats(day >= 4)
        context = [fine * ops.sin(angle), fine * ops.cos(angle)]
        context += [target[name] for name in ("holiday", "off", "off_before", "off_after")]
        features = [ops.log(age) - 2, age == 1, ops.log(waited) - 2, *same.values(), *context]
        features += [earlier["holiday"], earlier["off"], *_city_departures(history, rows)]

        priors = [
            kind * same["off"] + weekday * same["acts_as"] - waited / memory
            for kind, weekday, memory in SHARED_HEADS + OWN_HEADS
        ]
        priors = stacked([likeness(target, earlier, age), *priors]) - 40 * (1 - known[..., None])
        steps, now = floats(ops.maximum(ahead, 0) + 1)[..., None], dates[:, CHECKS - 1 : CHECKS]
        hours = steps * 24 / floats(day)
        clock = [ops.log(hours) / 2, 1 / steps, steps == 1, *(ops.exp(-hours / span) for span in (2, 6, 24))]
        clock += [*context, dates == now, target["off"] == day_facts(inputs["calendar"], now)["off"]]
        clock += [
            ops.log(ops.sum(known * same[name], -1, keepdims=True) + 0.5) / 2 for name in ("off", "acts_as")
        ]
        clock += [ops.sum((known * same["off"])[..., -1:], -1, keepdims=True), ops.log(floats(day) / 24) / 2]
        return {
            "features": stacked(features),
            "priors": priors,
            "rows": rows,
            "clock": stacked(clock)[:, :, 0],
        }


@serializable
class Routines(Stage):
    """Weighted means of earlier days, `[example, target, head, series]`.

    The shared heads weigh days alike for all series, so each is one matrix product. They read the
    counts as they are (`sharp`), without their outliers (`calm`), and blurred a little (`soft`) and
    over hours (`broad`). The others also weigh the days by how they went for the series (`own`).
    """

    shapes: ClassVar = {
        **dict.fromkeys(("sharp", "calm", "soft", "broad", "own", "unrest"), (None, None, None)),
        **dict.fromkeys(("checked_sharp", "checked_own"), (CHECKS, None, None)),
        "focus": (None, None),
    }

    def call(self, history: Tensors, noise: Any, pairs: Tensors, scores: Any, own_scores: Any) -> Tensors:
        # The first head learns nothing: it continues the usual values that departures are measured from.
        scores = ops.pad(8 * ops.tanh(scores / 8), [(0, 0), (0, 0), (0, 0), (1, 0)])
        weights, rows = ops.softmax(swapped(pairs["priors"] + scores, 2, 3), -1), pairs["rows"]
        trust = ops.exp(6 * ops.tanh(ops.transpose(own_scores, (0, 3, 1, 2)) / 6))
        soft, broad = smoothed(history["counts"], ops.shape(history["known"])[2])
        tables = (history["counts"], soft, broad, history["departure"])
        checked = _read(tables, rows[:, :CHECKS], weights[:, :CHECKS], trust, noise)
        routines = _read(tables, rows[:, CHECKS:], weights[:, CHECKS:], trust, noise)
        return routines | {f"checked_{name}": ops.stop_gradient(checked[name]) for name in ("sharp", "own")}


def _read(tables: tuple[Any, ...], rows: Any, weights: Any, trust: Any, noise: Any) -> Tensors:
    sharp, soft, broad, departure = (gather(table, rows) for table in tables)
    limit = OUTLIER * noise[:, None]
    excess = departure - ops.clip(departure, -limit, limit)
    calm = ops.relu((ops.sqrt(sharp + 0.375) - excess / 2) ** 2 - 0.375)
    # Splits, since the gradient of a slice is many times slower.
    plain, lasting, newest, weekly, *tastes = ops.split(weights, [1, 3, 4, 5, 6], 2)
    shared, own = ops.concatenate([plain, lasting, newest, weekly], 2), []
    for taste, days in zip(tastes, ops.split(trust, len(OWN_HEADS), 1), strict=True):
        total = ops.expand_dims(ops.squeeze(taste, 2) @ ops.squeeze(days, 1), 2)
        own += [taste @ (days * each) / total for each in (sharp, soft)]
    return {
        "sharp": shared @ sharp,
        "calm": lasting @ calm,
        "soft": ops.concatenate([lasting, newest, weekly], 2) @ soft,
        "broad": ops.concatenate([lasting, newest], 2) @ broad,
        "own": ops.concatenate(own, 2),
        "unrest": ops.stop_gradient(lasting) @ departure**2,
        "focus": ops.sqrt(ops.sum(shared**2, -1)),
    }


def smoothed(values: Any, day: Any) -> tuple[Any, Any]:
    """`values[example, time, series]` blurred over a step or a quarter of an hour, and over two hours."""
    step = ops.cast(day >= 6, "int32")
    soft = blurred(blurred(values, step), day // 144)
    return soft, blurred(blurred(soft, ops.maximum(day // 48, step)), ops.maximum(day // 24, step))


def _city_departures(history: Tensors, rows: Any) -> list[Any]:
    """How unusual the city was at each of `rows` and on its day, also beside the present."""
    examples, days, day = ops.shape(history["known"])
    totals = ops.stack([ops.sum(history[name], -1) for name in ("counts", "usual")], -1)
    hours = smoothed(totals, day)[1]
    hours = log_ratio(hours[..., :1], hours[..., 1:], 3)
    daily = ops.sum(ops.reshape(totals, (examples, days, day, 2)), 2)[:, None]
    then, whole = gather(hours, rows)[..., 0], log_ratio(daily[..., 0], daily[..., 1], 3)
    lately = ops.sum(daily[:, :, -3:], 2, keepdims=True)
    lately = log_ratio(lately[..., 0], lately[..., 1], 3)
    gaps = (then, whole, then - hours[:, -1:], whole - whole[..., -1:], whole - lately)
    return [squashed(then), squashed(whole), *(squashed(ops.abs(gap)) for gap in gaps)]
