"""ST-DAAN's training: both cities at once, through one network."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from keras_st.backend import keras
from keras_st.data.clock import DAY_MINUTES
from keras_st.layers.mmd import AlignDomains
from keras_st.models.stdaan import forecast_city, stdaan
from keras_st.tasks.demand.profile import DemandProfile
from keras_st.tasks.demand.transfer.source import aligned_source, check_days
from keras_st.tasks.demand.transfer.tiles import Tile, cut_tiles, latest, resembling
from keras_st.tasks.demand.transfer.tuning import recast
from keras_st.tasks.job import Job
from keras_st.tasks.network import Network
from keras_st.training.batches import Arrays, Batch, Batches, filled, in_groups, normalised
from keras_st.training.recipe import Recipe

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
# An update is a few steps, so that days of the target do not undo months of the source.
UPDATE_RATE_SHARE = 0.1


def train_jointly(job: Job) -> Network:
    """Fit `stdaan`. Without a source, the target is its own; an update trains on the target alone."""
    if job.previous:
        rate = job.settings.recipe.learning_rate * UPDATE_RATE_SHARE
        return replace(job, settings=job.settings.changed(learning_rate=rate)).train()
    joint = recast(job, JointJob)
    joint.train(joint.build_both)
    return Network(joint.built[-1])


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
        """The inputs, counts and occupied cells at `steps[batch, run]`, each example from a random tile."""
        tiles = [self.tiles[index] for index in rng.integers(len(self.tiles), size=len(steps))]
        pairs = list(zip(tiles, steps, strict=True))
        requests = [self.profile.schema.cut(tile.demand, run) for tile, run in pairs]
        inputs = {name: np.stack([request[name] for request in requests]) for name in requests[0]}
        counts = np.stack(
            [tile.demand.counts[run].reshape(-1, len(tile.demand.channels)) for tile, run in pairs]
        )
        occupied = np.stack([np.tile(tile.occupied, len(run)) for tile, run in pairs])
        return self.profile.schema.complete(inputs), counts, occupied

    def minute_of_day(self, steps: np.ndarray) -> np.ndarray:
        return self.profile.schema.minutes(self.profile.data, steps) % DAY_MINUTES


@dataclass(frozen=True, eq=False)
class TileProfile(DemandProfile):
    """A tile's profile. Weather is in the target's units, whichever city the tile is of."""

    target: Any = None

    @cached_property
    def weather_spread(self) -> list[float]:
        return self.target.weather_spread


@dataclass(eq=False)
class JointBatches(Batches):
    """`targets[batch, cell, channel]`: the cells of the source's maps, then those of the target's.

    An example's first source map is at the target's time of day, so that MMD compares cities and not hours.
    """

    source: City
    target: City
    recipe: Recipe
    target_weight: float = 1.0
    young: bool = False
    training: bool = False
    seed: int = 0

    def plan(self, rng: np.random.Generator) -> list[np.ndarray]:
        steps, size = rng.permutation(self.target.steps), self.recipe.batch_size
        if not self.training:
            return in_groups(steps[: VALIDATION_BATCHES * size], size)
        count = max(self.recipe.epoch_targets // (size * (SOURCE_MAPS + 1) * MAP_CELLS), 1)
        return in_groups(np.resize(steps, count * size), size)

    def cut(self, examples: np.ndarray, rng: np.random.Generator) -> Batch:
        steps, real = filled(examples, self.recipe.batch_size)
        source_steps = rng.choice(self.source.steps, (len(steps), SOURCE_MAPS))
        gaps = np.abs(self._source_minutes - self.target.minute_of_day(steps)[:, None])
        source_steps[:, 0] = self.source.steps[(gaps + rng.random(gaps.shape)).argmin(1)]
        inputs, counts, occupied = self.target.cut(steps[:, None], rng)
        source_inputs, source_counts, source_occupied = self.source.cut(source_steps, rng)
        if self.young:
            self._shorten(source_inputs, rng)
        weights = [
            normalised(cells) / cells.size * weight
            for cells, weight in (
                (source_occupied, self.training),
                (occupied & real[:, None], self.target_weight),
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


@dataclass(frozen=True, eq=False)
class JointJob(Job):
    """A job whose batches and model hold both cities. `built` gains the target's half of each model."""

    built: list[keras.Model] = field(default_factory=list)

    @cached_property
    def options(self) -> dict[str, Any]:
        return {**(stdaan.__kwdefaults__ or {}), **self.settings.model_options}

    @cached_property
    def source_city(self) -> City:
        profile, rng = self.profile, np.random.default_rng(self.run.seed)
        if self.source is None:
            check_days(self.data, "The data")
            source = replace(profile.data, observed=profile.trained)
        else:
            source = aligned_source(self)
        tiles = cut_tiles(latest(source), rng)
        if self.options["resemble"]:
            tiles = resembling(tiles, profile.mean, rng)
        else:
            scale = profile.maximum / max(float(source.counts.max()), 1)
            tiles = [Tile(replace(demand, counts=demand.counts * scale), cells) for demand, cells in tiles]
        return City.of(profile, tiles, tiles[0].demand.observed)

    @cached_property
    def target_tiles(self) -> list[Tile]:
        return cut_tiles(self.profile.data, np.random.default_rng(self.run.seed))

    def training(self) -> Batches:
        weight = self.options["target_weight"]
        if weight is None:
            weight = min(WEIGHT_PER_DAY * self.data.observed.sum() / self.data.layout.steps_per_day, 1)
        target, recipe = City.of(self.profile, self.target_tiles, ~self.held_out), self.settings.recipe
        return JointBatches(
            self.source_city, target, recipe, weight, self.options["resemble"], True, self.run.seed
        )

    def validation(self) -> Batches | None:
        target = City.of(self.profile, self.target_tiles, self.held_out)
        return JointBatches(self.source_city, target, self.settings.recipe) or None

    def build_both(self) -> keras.Model:
        """A model of both cities' forecasts, which shares its network with the target's own."""
        self.built.append(model := self.build())
        network, source = model.get_layer("network"), self.source_city.profile
        # A city's own typical week would hold its labels, so with no source the keys stay empty.
        if self.options["attention"] and self.source is not None:
            week = source.average_week
            network.get_layer("source_week").remember(week.reshape(len(week), *source.layout.shape, -1))

        target = City.of(self.profile, self.target_tiles, self.held_out).profile
        inputs, source_inputs = (
            target.inputs(),
            {
                name: keras.Input(like.shape[1:], dtype=like.dtype, name=SOURCE + name)
                for name, like in source.inputs().items()
            },
        )
        theirs, source_features = forecast_city(network, source, source_inputs, in_target=False)
        ours, target_features = forecast_city(network, target, inputs, in_target=True)
        cells = [keras.layers.Reshape((-1, maps.shape[-1]))(maps) for maps in (theirs, ours)]
        forecasts = keras.layers.Concatenate(axis=1)(cells)
        if gamma := self.options["gamma"]:
            paired = [
                keras.ops.reshape(maps, (-1, SOURCE_MAPS, *maps.shape[1:]))[:, 0] for maps in source_features
            ]
            forecasts = AlignDomains(gamma)(forecasts, paired, target_features)
        both = keras.Model(
            inputs | {SOURCE + name: tensor for name, tensor in source_inputs.items()}, forecasts
        )
        both.compile(loss=model.loss)
        return both
