"""The batches of both cities that ST-DAAN trains on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from keras_st.data.clock import DAY_MINUTES
from keras_st.inputs.batches import Arrays, Batch, Batches, batched, normalised, pad_batch
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.inputs.demand.source import aligned_source, check_days, filled
from keras_st.models.stdaan.tiles import Tile, cut_tiles, latest, resembling

SOURCE = "source_"
# Each example is one map of the target and this many of the source.
SOURCE_MAPS = 3
# `epoch_targets` counts a map as this many cells, so that every city gets as many updates.
MAP_CELLS = 128
VALIDATION_BATCHES = 50
WEIGHT_PER_DAY = 0.01
# A source example sees a history of up to this many days, as a city that opened then would.
OLDEST_DAYS = 10
# This share of them lack their latest steps, as forecasts further ahead do.
AHEAD_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class City:
    """One city's tiles, and the steps of them that are targets."""

    profile: DemandProfile
    tiles: list[Tile]
    steps: np.ndarray

    @classmethod
    def of(cls, like: DemandProfile, tiles: list[Tile], chosen: np.ndarray) -> "City":
        demand = tiles[0].demand
        profile = TileProfile(
            replace(like.schema, layout=demand.layout), demand, demand.observed, target=like
        )
        steps = np.flatnonzero(chosen & demand.observed)
        return cls(profile, tiles, steps[steps >= min(like.window.history, steps.max(initial=0))])

    def cut(self, steps: np.ndarray, rng: np.random.Generator) -> tuple[Arrays, np.ndarray, np.ndarray]:
        """The inputs, counts and known cells at `steps[batch, run]`, each example from a random tile."""
        tiles = [self.tiles[index] for index in rng.integers(len(self.tiles), size=len(steps))]
        pairs = list(zip(tiles, steps, strict=True))
        requests = [self.profile.schema.make_inputs(tile.demand, run) for tile, run in pairs]
        inputs = {name: np.stack([request[name] for request in requests]) for name in requests[0]}
        counts = np.stack(
            [tile.demand.counts[run].reshape(-1, len(tile.demand.channels)) for tile, run in pairs]
        )
        known = np.stack([tile.known(run).ravel() for tile, run in pairs])
        return self.profile.schema.add_training_inputs(inputs), counts, known

    def minute_of_day(self, steps: np.ndarray) -> np.ndarray:
        return self.profile.schema.minutes(self.profile.data, steps) % DAY_MINUTES


@dataclass(frozen=True, eq=False)
class TileProfile(DemandProfile):
    """A tile's profile. Weather is in the target's units, whichever city the tile is of."""

    target: Any = None

    @cached_property
    def weather_spread(self) -> list[float]:
        return self.target.weather_spread


@dataclass(frozen=True, eq=False)
class JointProfile(DemandProfile):
    """The target's profile, with both cities cut into tiles. The options are those of `stdaan`."""

    resemble: bool = True
    target_weight: float | None = None

    @cached_property
    def source_city(self) -> City:
        if self.source is None:
            check_days(self.data, "The data")
            source = replace(self.data, observed=self.trained)
        else:
            source = filled(aligned_source(self))
        tiles = cut_tiles(latest(source), rng := np.random.default_rng(self.seed))
        if self.resemble:
            tiles = resembling(tiles, self.mean, rng)
        else:
            scale = self.maximum / max(float(source.counts.max()), 1)
            tiles = [Tile(replace(demand, counts=demand.counts * scale), cells) for demand, cells in tiles]
        return City.of(self, tiles, tiles[0].demand.observed)

    def target_city(self, target_mask: np.ndarray) -> City:
        return City.of(self, self._target_tiles, target_mask)

    @cached_property
    def target_share(self) -> float:
        """The weight of the target's loss in training, where the source's is 1."""
        days = self.data.observed.sum() / self.layout.steps_per_day
        return min(WEIGHT_PER_DAY * days, 1) if self.target_weight is None else self.target_weight

    @cached_property
    def _target_tiles(self) -> list[Tile]:
        return cut_tiles(replace(self.data, unknown=~self.targets), np.random.default_rng(self.seed))


class JointBatches(Batches):
    """`targets[batch, cell, channel]`: the cells of the source's maps, then those of the target's.

    An example's first source map is at the target's time of day, so that MMD compares cities and not hours.
    """

    profile: JointProfile

    @property
    def source(self) -> City:
        return self.profile.source_city

    @cached_property
    def target(self) -> City:
        return self.profile.target_city(self.target_mask)

    def sample_epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        steps, size = rng.permutation(self.target.steps), self.batch_size
        if not self.training:
            return batched(steps[: VALIDATION_BATCHES * size], size)
        count = max(self.epoch_targets // (size * (SOURCE_MAPS + 1) * MAP_CELLS), 1)
        return batched(np.resize(steps, count * size), size)

    def make_batch(self, examples: np.ndarray, rng: np.random.Generator) -> Batch:
        steps, real = pad_batch(examples, self.batch_size)
        source_steps = rng.choice(self.source.steps, (len(steps), SOURCE_MAPS))
        gaps = np.abs(self._source_minutes - self.target.minute_of_day(steps)[:, None])
        source_steps[:, 0] = self.source.steps[(gaps + rng.random(gaps.shape)).argmin(1)]
        inputs, counts, known = self.target.cut(steps[:, None], rng)
        source_inputs, source_counts, source_known = self.source.cut(source_steps, rng)
        if self.training and self.profile.resemble:
            self._shorten(source_inputs, rng)
        weights = [
            normalised(cells) / cells.size * weight
            for cells, weight in (
                (source_known, self.training),
                (known & real[:, None], self.profile.target_share if self.training else 1),
            )
        ]
        return (
            inputs | {SOURCE + name: array for name, array in source_inputs.items()},
            np.concatenate([source_counts, counts], axis=1),
            normalised(np.concatenate(weights, axis=1)),
        )

    @cached_property
    def _source_minutes(self) -> np.ndarray:
        return self.source.minute_of_day(self.source.steps)

    def _shorten(self, inputs: Arrays, rng: np.random.Generator) -> None:
        """Hide all before a random opening day, single steps as `hide` says, and at times the latest."""
        schema, shape = self.source.profile.schema, inputs["observed"].shape
        age = schema.window.history + rng.integers(OLDEST_DAYS * schema.layout.steps_per_day, size=shape[:2])
        hidden = (schema.lags > age[..., None]) | (rng.random(shape) < schema.window.hide)
        ahead = rng.integers(1, 2 * schema.window.history, shape[:2]).clip(max=schema.window.history)
        hidden |= schema.lags <= (ahead * (rng.random(shape[:2]) < AHEAD_SHARE))[..., None]
        inputs["counts"][hidden] = 0
        inputs["observed"][hidden] = 0
