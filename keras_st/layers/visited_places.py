"""A user's recent places, with what the history says about each."""

import math
from typing import Any

import keras
from keras import ops

from keras_st.data.clock import DAY_MINUTES, weekday
from keras_st.layers.base import serializable
from keras_st.layers.sequences import pick, positions, shifted
from keras_st.layers.visit_steps import log_km, opens_session

COUNTS = 18
FEATURES = COUNTS + 6
SUMMARIES = COUNTS + 7


@serializable
class VisitedPlaces(keras.layers.Layer):
    """The latest `count` distinct places as of each position in `at`, as candidates for attention.

    Every count is a weighted sum over earlier visits of "was at this candidate", so one matrix product
    gives them all for a run of targets, which share their candidates. It has no weights.

    It takes `places`, `tags`, `minutes` and `categories[batch, visit]`, `points[batch, visit, 3]` in
    kilometres, and consecutive positions `at[batch, run]`. It returns:

    - `places` and `visit[batch, candidate]`: each candidate, and its last position in the window;
    - `allowed[batch, run, candidate]`: whether it is among the latest `count` at that position;
    - `features[batch, run, candidate, feature]`: its counts, recency, transitions and distance;
    - `summary[batch, run, feature]`: the same of the history as a whole;
    - `here[batch, run, 3]`: the point of the latest known place.
    """

    def __init__(self, count: int = 64, session_gap: int = 0, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.count = count
        self.session_gap = session_gap

    def call(self, inputs: dict[str, Any]) -> dict[str, Any]:
        places, minutes, points, at = (inputs[name] for name in ("places", "minutes", "points", "at"))
        steps, now = positions(places), at[..., None]
        is_new, comes_again = _recurrences(inputs["tags"])
        seen = steps <= now
        latest = _float(seen & (comes_again[:, None] > now) & (places > 0)[:, None])
        recent = latest * _float(ops.sum(latest, -1, keepdims=True) - ops.cumsum(latest, -1) < self.count)
        # A run brings at most one new place a target, so these cover every target's own latest places.
        visit = ops.argsort(-latest[:, -1] * _float(steps + 1), axis=1)[
            :, : self.count + ops.shape(at)[1] - 1
        ]
        candidates = pick(places, visit) * ops.cast(pick(latest[:, -1], visit), "int32")

        seen, opens = _float(seen), opens_session(minutes, self.session_gap)
        hours = ops.maximum(_float(pick(minutes, at)[..., None] - minutes[:, None]) / 60, 0)
        weights = _count_weights(inputs, seen, hours, opens)
        stacked = ops.stack([*weights, latest * hours, latest * _float(now - steps), recent], axis=2)
        batch, run, channels, length = ops.shape(stacked)
        matches = _float(ops.equal(places[..., None], ops.where(candidates > 0, candidates, -1)[:, None]))
        sums = ops.reshape(ops.reshape(stacked, (batch, -1, length)) @ matches, (batch, run, channels, -1))
        totals = ops.sum(stacked, -1)[..., :COUNTS]

        here = pick(points, ops.max(ops.cast(recent, "int32") * steps, -1))
        categories = inputs["categories"]
        facts = [
            sums[:, :, 0] / totals[..., :1],
            sums[:, :, 1] / (totals[..., 1:2] + 1),
            log_km(here[:, :, None], pick(points, visit)[:, None], 0.05) / 2,
            _float(ops.equal(pick(categories, visit)[:, None], pick(categories, at)[..., None])),
        ]
        features = ops.concatenate([ops.log1p(sums[:, :, :-1]), ops.stack(facts, axis=2)], axis=2)

        before, novelty = ops.maximum(at - 1, 0), _float(is_new)[:, None] * seen
        fading = 0.9 ** _float(ops.maximum(now - steps, 0))
        scalars = [
            ops.log1p(_float(pick(minutes, at) - pick(minutes, before)) / 60),
            log_km(here, pick(points, before), 0.05) / 2,
            ops.log1p(_float(at) - ops.max(seen * _float(opens)[:, None] * _float(steps), -1)),
            _float(pick(is_new, at)),
            ops.sum(novelty * fading, -1) / ops.sum(seen * fading, -1),
            ops.sum(novelty, -1) / totals[..., 0],
            ops.log1p(ops.sum(latest, -1)) / 2,
        ]
        return {
            "places": candidates,
            "visit": visit,
            "allowed": sums[:, :, -1] > 0.5,
            "features": ops.transpose(features, (0, 1, 3, 2)),
            "summary": ops.concatenate([ops.log1p(totals) / 3, ops.stack(scalars, -1)], -1),
            "here": here,
        }

    def compute_output_spec(self, inputs: dict[str, Any]) -> dict[str, Any]:
        batch, run = inputs["at"].shape
        return {
            "places": keras.KerasTensor((batch, None), "int32"),
            "visit": keras.KerasTensor((batch, None), "int32"),
            "allowed": keras.KerasTensor((batch, run, None), "bool"),
            "features": keras.KerasTensor((batch, run, None, FEATURES)),
            "summary": keras.KerasTensor((batch, run, SUMMARIES)),
            "here": keras.KerasTensor((batch, run, 3)),
        }


@serializable
class FeatureScores(keras.layers.Layer):
    """A two-layer network that scores each candidate's `features[batch, run, candidate, :]` for its query."""

    def __init__(self, units: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.from_features = keras.layers.Dense(units, use_bias=False)
        self.from_query = keras.layers.Dense(units)
        self.hidden = keras.layers.Dense(units, "relu")
        self.score = keras.layers.Dense(1, use_bias=False)

    def build(self, queries_shape: Any, features_shape: Any) -> None:
        self.from_query.build(queries_shape)
        self.from_features.build((None, features_shape[-1]))
        for layer in (self.hidden, self.score):
            layer.build((None, self.units))

    def call(self, queries: Any, features: Any) -> Any:
        # As plain rows, each layer is one large matrix product.
        pairs = ops.shape(features)[:3]
        rows = self.from_features(ops.reshape(features, (-1, features.shape[-1])))
        joined = ops.reshape(rows, (*pairs, self.units)) + self.from_query(queries)[:, :, None]
        return ops.reshape(self.score(self.hidden(ops.relu(ops.reshape(joined, (-1, self.units))))), pairs)

    def compute_output_shape(self, queries_shape: Any, features_shape: Any) -> tuple[Any, ...]:
        return tuple(features_shape[:3])


def _float(values: Any) -> Any:
    return ops.cast(values, "float32")


def _recurrences(tags: Any) -> tuple[Any, Any]:
    """Whether each visit is the first to its place, and the position of the next (past the end if none)."""
    order = ops.argsort(tags, axis=1)
    grouped, back = pick(tags, order), ops.argsort(order, axis=1)
    first = ops.not_equal(grouped, shifted(grouped))
    following = ops.where(ops.roll(first, -1, 1), ops.shape(tags)[1], ops.roll(order, -1, 1))
    return pick(first, back), pick(following, back)


def _count_weights(inputs: dict[str, Any], seen: Any, hours: Any, opens: Any) -> list[Any]:
    """`[batch, run, visit]` each: how much every visit adds to each count."""
    tags, minutes, at = inputs["tags"], inputs["minutes"], inputs["at"]
    inside = 1 - _float(opens)

    def came_after(values: Any, steps: int, current: Any = at) -> Any:
        now = pick(values, current)[..., None]
        return seen * _float(ops.equal(shifted(values, steps)[:, None], ops.where(now > 0, now, -1)))

    day, week, month = (seen * ops.exp(-hours / (24 * days)) for days in (1, 7, 30))
    follows = came_after(tags, 1) * inside[:, None]
    # Whole minutes are exact as floats, so ties fall alike on every backend.
    clock = _float(minutes % DAY_MINUTES)
    ahead = clock[:, None] - pick(clock, at)[..., None]
    ahead += DAY_MINUTES * _float(ahead < 0)
    within = [seen * _float(ahead < 60 * limit) for limit in (2, 6, 14)]
    dial = ops.stack([wave(clock * (2 * math.pi / DAY_MINUTES)) for wave in (ops.cos, ops.sin)], -1)
    dial_before = ops.transpose(pick(dial, shifted(ops.zeros_like(tags) + positions(tags))), (0, 2, 1))
    follows_this_hour = seen * inside[:, None] * ops.exp(4 * (pick(dial, at) @ dial_before - 1))
    day_off = weekday(minutes) >= 5
    like_today = _float(ops.equal(day_off[:, None], pick(day_off, at)[..., None]))
    led_here = ops.equal(ops.roll(tags, -1, 1)[:, None], pick(tags, at)[..., None]) & (
        positions(tags) < at[..., None]
    )
    return [
        seen,
        follows,
        day,
        week,
        month,
        follows * month,
        follows * came_after(tags, 2, ops.maximum(at - 1, 0)),
        follows * follows_this_hour,
        came_after(tags, 2) + came_after(tags, 3),
        _float(led_here),
        came_after(inputs["categories"], 1) * inside[:, None],
        follows_this_hour,
        follows_this_hour * like_today * month,
        seen * like_today,
        within[0],
        within[1] - within[0],
        within[2] - within[1],
        seen - within[2],
    ]
