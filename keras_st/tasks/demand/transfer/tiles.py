"""Cities cut into small grids, so that a training step costs the same in any city."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_st.data.demand.demand import Demand
from keras_st.data.demand.layout import grid_regions
from keras_st.tasks.demand.transfer.source import thin

TILE_SIDE = 16
TILES = 12
# Tiles hold the latest steps: this many, or three weeks if that is more.
TILE_STEPS = 4_000
# A copy's volume is the target's times up to this or its inverse, and drifts by this much in half a day.
VOLUME_RANGE = 2.0
DRIFT = 0.3


class Tile(NamedTuple):
    demand: Demand
    occupied: np.ndarray
    """Which cells hold a region; the others are there for the convolutions only."""


def cut_tiles(demand: Demand, rng: np.random.Generator) -> list[Tile]:
    """Equal windows of the raster, around regions drawn by volume. A small city is whole in each."""
    raster, shape = demand.values, np.array(demand.layout.shape)
    places = demand.regions[["row", "col"]].to_numpy()
    occupied = np.zeros(shape, bool)
    occupied[tuple(places.T)] = True
    sides = np.minimum(shape, TILE_SIDE)
    layout = replace(demand.layout, regions=grid_regions(tuple(sides)), grid=True, bounds=None)
    appeal = np.sqrt(demand.counts.sum((0, 2), np.float64)) + 1e-3
    centres = rng.choice(places, TILES, p=appeal / appeal.sum())
    tiles = {}
    corners = list(map(tuple, (centres - sides // 2).clip(0, shape - sides)))
    for corner in set(corners):
        window = tuple(slice(first, first + side) for first, side in zip(corner, sides, strict=True))
        counts = raster[:, *window].reshape(len(demand), -1, raster.shape[-1])
        tiles[corner] = Tile(replace(demand, counts=counts, layout=layout), occupied[window].ravel())
    return [tiles[corner] for corner in corners]


def latest(demand: Demand) -> Demand:
    """The end of a long source, up to its last known step."""
    known = demand.times[demand.observed][-max(TILE_STEPS, 21 * demand.layout.steps_per_day) :]
    return demand.since(known[0]).until(known[-1] + demand.step)


def resembling(tiles: list[Tile], target: np.ndarray, rng: np.random.Generator) -> list[Tile]:
    """The tiles, flipped four ways and thinned to about the volume of `target[region, channel]`.

    Thinning keeps counts whole and their noise real, which scaling would not. The volumes vary from
    copy to copy and drift within each, so that the network learns to follow a level.
    """
    copies = []
    for index, (demand, occupied) in enumerate(tiles):
        cells = np.arange(len(occupied)).reshape(demand.layout.shape)
        order = cells[:: (-1) ** index, :: (-1) ** (index // 2)].ravel()
        half_days = np.arange(len(demand)) * 2 / demand.layout.steps_per_day
        knots = np.arange(half_days[-1] + 1)
        drift = np.exp(DRIFT * np.interp(half_days, knots, rng.normal(size=len(knots))))
        spread = VOLUME_RANGE ** (2 * (index + rng.random()) / len(tiles) - 1)
        share = spread * _volume(target) / _volume(demand.counts[demand.observed].mean(0))
        counts = thin(demand.counts[:, order], share * drift[:, None, None], rng)
        copies.append(Tile(replace(demand, counts=counts), occupied[order]))
    return copies


def _volume(means: np.ndarray) -> float:
    """The mean count of the regions that have any trips."""
    return float(means.sum() / max(np.count_nonzero(means), 1)) + 1e-3
