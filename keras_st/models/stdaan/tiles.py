"""Cities cut into small grids, so that a training step costs the same in any city."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import convolve

from keras_st.data.clock import DAY_MINUTES, to_minutes, weekday
from keras_st.data.demand.demand import Demand
from keras_st.data.demand.layout import grid_regions
from keras_st.inputs.demand.source import thin

TILE_SIDE = 16
TILES = 12
# Tiles hold the latest steps: this many, or three weeks if that is more.
TILE_STEPS = 4_000
# A copy's volume is the target's times up to this or its inverse, and drifts by this much in half a day.
VOLUME_RANGE = 2.0
DRIFT = 0.3
# The spread, in logarithms, of a copy's own daily pattern, and the waves that make it up.
HABITS = 0.3
HARMONICS = 4
WIDEST_SUM = 5


class Tile(NamedTuple):
    demand: Demand
    occupied: np.ndarray
    """Which cells hold a region; the others are there for the convolutions only."""

    def known(self, steps: np.ndarray) -> np.ndarray:
        """`[step, cell]`: which counts there are."""
        unknown: Any = self.demand.unknown
        return self.occupied & ~unknown[steps]


def cut_tiles(demand: Demand, rng: np.random.Generator) -> list[Tile]:
    """Equal windows of the raster, around regions drawn by volume. A small city is whole in each."""
    raster, shape = demand.values, np.array(demand.layout.shape)
    places = demand.regions[["row", "col"]].to_numpy()
    occupied = np.zeros(shape, bool)
    occupied[tuple(places.T)] = True
    unknown = np.zeros((len(demand), *shape), bool)
    unknown[:, *places.T] = False if demand.unknown is None else demand.unknown
    sides = np.minimum(shape, TILE_SIDE)
    layout = replace(demand.layout, regions=grid_regions(tuple(sides)), grid=True, bounds=None)
    appeal = np.sqrt(demand.counts.sum((0, 2), np.float64)) + 1e-3
    centres = rng.choice(places, TILES, p=appeal / appeal.sum())
    tiles = {}
    corners = list(map(tuple, (centres - sides // 2).clip(0, shape - sides)))
    for corner in set(corners):
        window = tuple(slice(first, first + side) for first, side in zip(corner, sides, strict=True))
        counts = raster[:, *window].reshape(len(demand), -1, raster.shape[-1])
        gaps = unknown[:, *window].reshape(len(demand), -1)
        tiles[corner] = Tile(
            replace(demand, counts=counts, unknown=gaps, layout=layout), occupied[window].ravel()
        )
    return [tiles[corner] for corner in corners]


def latest(demand: Demand) -> Demand:
    """The end of a long source, up to its last known step."""
    known = demand.times[demand.observed][-max(TILE_STEPS, 21 * demand.layout.steps_per_day) :]
    return demand.since(known[0]).until(known[-1] + demand.step)


def resembling(tiles: list[Tile], target: np.ndarray, rng: np.random.Generator) -> list[Tile]:
    """The tiles, flipped four ways and thinned to about the volume of `target[region, channel]`.

    Thinning keeps counts whole and their noise real, which scaling would not. Each copy has a volume,
    a drift and daily habits of its own, so that a network learns to read those, not recall the source's.
    """
    copies = []
    for index, (demand, occupied) in enumerate(tiles):
        cells = np.arange(len(occupied)).reshape(demand.layout.shape)
        order = cells[:: (-1) ** index, :: (-1) ** (index // 2)].ravel()
        volume = _volume(target) * VOLUME_RANGE ** (2 * (index + rng.random()) / len(tiles) - 1)
        counts = _busier(demand, volume) * occupied[:, None]
        share = volume / _volume(counts[demand.observed].mean(0)) * _drift(demand, rng) * _habits(demand, rng)
        copy = replace(demand, counts=thin(counts[:, order], share, rng), unknown=~demand.known[:, order])
        copies.append(Tile(copy, occupied[order]))
    return copies


def _busier(demand: Demand, volume: float) -> np.ndarray:
    """The counts or, where they are too few to thin to `volume`, their sums over neighbouring cells."""
    shortfall = volume / _volume(demand.counts[demand.observed].mean(0))
    side = min(max(round(shortfall**0.5), 1), WIDEST_SUM)
    sums = convolve(demand.values, np.ones((1, side, side, 1)), mode="constant")
    return sums.reshape(demand.counts.shape)


def _drift(demand: Demand, rng: np.random.Generator) -> np.ndarray:
    """`[time, 1, 1]`: a factor for the whole city, drawn every half day."""
    half_days = np.arange(len(demand)) * 2 / demand.layout.steps_per_day
    knots = np.arange(half_days[-1] + 1)
    return np.exp(DRIFT * np.interp(half_days, knots, rng.normal(size=len(knots))))[:, None, None]


def _habits(demand: Demand, rng: np.random.Generator) -> np.ndarray:
    """`[time, region, 1]`: a smooth factor by time and type of day, part the city's and part the cell's."""
    minutes = to_minutes(demand.times)
    turns = np.outer(minutes % DAY_MINUTES / DAY_MINUTES, 2j * np.pi * np.arange(HARMONICS + 1))
    waves = np.exp(turns).view(float) / np.sqrt(HARMONICS + 1)
    sizes = (2, waves.shape[1], len(demand.regions))
    weights = HABITS * (rng.normal(size=(*sizes[:2], 1)) + rng.normal(size=sizes) / 2)
    working, off = waves @ weights
    return np.exp(np.where(weekday(minutes)[:, None] < 5, working, off))[..., None]


def _volume(means: np.ndarray) -> float:
    """The mean count of the regions that have any trips."""
    return float(means.sum() / max(np.count_nonzero(means), 1)) + 1e-3
