"""A synthetic city of streets and trips. Nothing in it was measured."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from keras_st.data.earth import to_metres
from keras_st.data.routes.assembly import assemble
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import Routes

START = pd.Timestamp("2024-03-04")
CORNER = np.array([-73.99, 40.73])
BLOCK_DEGREES = np.array([0.0024, 0.0015])
DRIVERS = 40


def sample_roads(size: int = 8) -> Roads:
    """A grid of two-way streets, `size` junctions a side, in which every third is an avenue."""
    grid = np.arange(size * size).reshape(size, size)
    pairs = np.r_[
        np.c_[grid[:, :-1].ravel(), grid[:, 1:].ravel()], np.c_[grid[:-1].ravel(), grid[1:].ravel()]
    ]
    nodes = np.r_[pairs, pairs[:, ::-1]]
    row, col = np.divmod(nodes, size)
    points = CORNER + np.stack([col, row], axis=-1) * BLOCK_DEGREES
    avenue = np.where(row[:, 0] == row[:, 1], row[:, 0], col[:, 0]) % 3 == 0
    links = {
        "link": np.arange(len(nodes)),
        "from_node": nodes[:, 0],
        "to_node": nodes[:, 1],
        "length_m": np.hypot(*to_metres(points[:, 1] - points[:, 0], CORNER[1]).T).round(1),
        "lanes": 1.0 + avenue,
        "road_class": np.where(avenue, "primary", "residential"),
        "lon": list(points[..., 0]),
        "lat": list(points[..., 1]),
    }
    return Roads(pd.DataFrame(links))


def sample_routes(days: int = 7, trips_per_day: int = 1_200, size: int = 8, seed: int = 0) -> Routes:
    """Synthetic trips from Monday 2024-03-04, with rush hours, drivers' habits and jams that come and go."""
    rng, roads, count = np.random.default_rng(seed), sample_roads(size), days * trips_per_day
    hours = np.sort(rng.integers(days, size=count) * 24 + rng.triangular(0, 15, 23.5, count))
    trip, links = _staircases(roads, size, count, rng)
    hour, street = hours[trip], roads.links.iloc[links]

    rush = sum(np.exp(-(((hour % 24 - peak) / 1.5) ** 2)) for peak in (8.5, 17.5)) * (hour // 24 % 7 < 5)
    jams = lfilter([0.06], [1, -0.97], rng.normal(size=(4, days * 288)))
    row, col = np.divmod(street["from_node"].to_numpy(), size)
    jam = jams[2 * row // size * 2 + 2 * col // size, (hour * 12).astype(int)]
    driver = rng.integers(DRIVERS, size=count)[trip]
    habits = rng.normal(0, 0.15, len(roads.links))[links] + rng.normal(0, 0.08, DRIVERS)[driver]
    free_flow = street["length_m"].to_numpy() / (5 + 3 * street["lanes"].to_numpy())
    seconds = pd.Series(free_flow * np.exp(0.45 * rush + jam + habits + rng.normal(0, 0.2, len(trip)))).round(
        1
    )

    elapsed = seconds.groupby(trip).cumsum() - seconds
    time = START + pd.to_timedelta(np.round(hour * 3600 + elapsed), "s")
    rows = pd.DataFrame({"trip": trip, "link": links, "time": time, "seconds": seconds, "driver": driver})
    return assemble(rows, roads, pd.Timedelta("120s"))


def _staircases(roads: Roads, size: int, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The trip and link of each step on random shortest paths, of at most 20 blocks each way."""
    origin = rng.integers(size, size=(count, 2))
    move = np.clip((origin + rng.integers(1, size, size=(count, 2))) % size - origin, -20, 20)
    steps = np.repeat((np.sign(move) * [size, 1]).ravel(), np.abs(move).ravel())
    trip = np.repeat(np.arange(count), np.abs(move).sum(1))
    steps = steps[np.lexsort([rng.random(len(trip)), trip])]
    reached = (origin @ [size, 1])[trip] + pd.Series(steps).groupby(trip).cumsum().to_numpy()
    ends = pd.MultiIndex.from_frame(roads.links[["from_node", "to_node"]])
    return trip, ends.get_indexer(pd.MultiIndex.from_arrays([reached - steps, reached]))
