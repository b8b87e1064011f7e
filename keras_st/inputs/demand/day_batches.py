"""Training batches of a direct model: an example is one origin, and a few steps ahead of it."""

from functools import cached_property

import numpy as np

from keras_st.inputs.batches import Batch, Batches, batched, normalised, pad_batch
from keras_st.inputs.demand.days import MAX_DAYS_AHEAD, City
from keras_st.inputs.demand.profile import DemandProfile

TARGETS = 14
# The first step is the most predictable and the most asked for; the later days are the least of both.
FIRST_STEP_WEIGHT, LATER_DAY_WEIGHT = 2.0, 0.4
# How strongly the regions of an example cluster, so that they keep their real neighbours.
CLUSTERING = 3.0


class DayBatches(Batches):
    """`targets[batch, target, region, channel]` and `weights[batch, target, region]`."""

    min_batches = 10
    validation_share = 0.15
    profile: DemandProfile

    def sample_epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Each example's origin, by batch."""
        count = self.epoch_size(len(self._origins), TARGETS * self._regions)
        return batched(np.resize(rng.permutation(self._origins), count), self.size)

    def make_batch(self, examples: np.ndarray, rng: np.random.Generator) -> Batch:
        origins, real = pad_batch(examples, self.size)
        inputs, targets, weights = stacked([self._example(origin, rng) for origin in origins])
        return inputs, targets, normalised(weights * real[:, None, None])

    def _example(self, origin: int, rng: np.random.Generator) -> Batch:
        city, scored = self._city, self._scored
        days = int(city.days_before(np.array(len(city.counts)), self.profile.window.days))
        if self._regions == city.counts.shape[1]:
            return example(city, scored, origin, days, rng)
        first, picked = max(origin - days * city.day, 0), self._some_regions(rng)
        stop = origin + MAX_DAYS_AHEAD * city.day
        scored = np.pad(scored[first:stop].take(picked, 1), [(0, 0), (0, 1)])
        return example(city.part(picked, first, stop), scored, origin - first, days, rng)

    def _some_regions(self, rng: np.random.Generator) -> np.ndarray:
        """Busy regions are the likelier, and so are those near the first. One more will hold the rest."""
        appeal, positions = self._appeal, self._city.positions
        keys = -np.log(appeal) - rng.gumbel(size=len(appeal))
        apart = np.linalg.norm(positions - positions[keys.argmin()], axis=1)
        if np.isfinite(apart).any():
            keys += CLUSTERING * apart.argsort().argsort() / self._regions
        return keys.argsort()[: self._regions - 1]

    @property
    def _regions(self) -> int:
        regions = len(self.profile.mean)
        return min(self.profile.window.regions_per_example or regions, regions)

    @cached_property
    def _city(self) -> City:
        return City.of(self.profile.aligned)

    @cached_property
    def _appeal(self) -> np.ndarray:
        return np.sqrt(self.profile.mean.sum(1)) + 1e-6

    @cached_property
    def _scored(self) -> np.ndarray:
        return self.profile.targets & self.target_mask[:, None]

    @cached_property
    def _origins(self) -> np.ndarray:
        steps = np.flatnonzero(self._scored.any(1))
        return steps[self._city.has_a_day(steps, self.profile.window.days)]


def example(city: City, scored: np.ndarray, origin: int, days: int, rng: np.random.Generator) -> Batch:
    """A batch of one: the first steps after `origin`, some others of its day, and two of the days after."""
    day, steps = city.day, len(city.counts)
    spans = [(0, 1), (1, 2), *[(1, day // 6 + 2)] * 2, *[(0, day)] * 8, *[(day, MAX_DAYS_AHEAD * day)] * 2]
    ahead = rng.integers(*np.transpose(spans))
    inputs, targets = city.inputs(np.array([origin]), ahead, days), (origin + ahead).clip(max=steps - 1)
    weights = np.select([ahead == 0, ahead < day], [FIRST_STEP_WEIGHT, 1], LATER_DAY_WEIGHT)
    # A region is learnt from only if every time of day is known somewhere in its history.
    counted = scored[targets] & (origin + ahead < steps)[:, None] & inputs["known"][0].any(0).all(0)
    return inputs, city.counts[targets][None], (counted * weights[:, None]).astype(np.float32)[None]


def stacked(batches: list[Batch]) -> Batch:
    inputs, targets, weights = zip(*batches, strict=True)
    joined = {name: np.concatenate([each[name] for each in inputs]) for name in inputs[0]}
    return joined, np.concatenate(targets), np.concatenate(weights)
