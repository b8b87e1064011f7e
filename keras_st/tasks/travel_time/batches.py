"""Batches of trips, of like length so that little is padding."""

from typing import Any

import numpy as np

from keras_st.data.routes.routes import LEAST_SECONDS, Paths
from keras_st.errors import check_count
from keras_st.tasks.travel_time.graph import nearby
from keras_st.tasks.travel_time.profile import RouteProfile
from keras_st.training.batches import Arrays, Batch, Batches, filled, in_groups, normalised
from keras_st.training.recipe import Recipe

POOL_BATCHES = 24
LEAST_STEPS = 64
SIZE_STEP = 16
VALIDATION_SHARE = 0.1
GROUP_ROUTES = 256
GROUP_LINKS = 16_384


class TripBatches(Batches):
    """One example is a trip, and its targets are the seconds on each link: zero for padding.

    `epoch_targets` counts those links. On small data the batches shrink, to keep some steps in an epoch.
    """

    def __init__(
        self, profile: RouteProfile, targets: np.ndarray, recipe: Recipe, training: bool, seed: int
    ) -> None:
        self.profile, self.training, self.seed = profile, training, seed
        self.trips = np.flatnonzero(targets & profile.routes.trips["whole"].to_numpy())
        limit = recipe.epoch_targets * (1 if training else VALIDATION_SHARE)
        self.count = min(len(self.trips), max(int(limit / profile.paths.size.mean()), 1))
        fitting = self.count // (LEAST_STEPS if training else 2) // SIZE_STEP * SIZE_STEP
        self.size = min(recipe.batch_size, max(fitting, SIZE_STEP))
        # The model searches all of a batch's links at once, by 32-bit keys.
        check_count("batch_size", self.size, most=(2**31 - 1) // len(profile.memory["graph"]))

    def plan(self, rng: np.random.Generator) -> list[tuple[np.ndarray, int]]:
        rng = rng if self.training else np.random.default_rng(0)
        trips, sizes = rng.permutation(self.trips)[: self.count], self.profile.paths.size
        groups = [
            group
            for pool in in_groups(trips, POOL_BATCHES * self.size)
            for group in in_groups(pool[np.argsort(sizes[pool], kind="stable")], self.size)
        ]
        # Widths are even in the second batch and odd in the first, so that Keras sees them vary.
        return [(groups[at], index) for index, at in enumerate(rng.permutation(len(groups)))]

    def cut(self, examples: Any, rng: np.random.Generator) -> Batch:
        (trips, index), profile = examples, self.profile
        rows, counted = filled(trips, self.size)
        paths, parity = profile.paths, {0: 1, 1: 0}.get(index)
        width = _widened(paths.size[rows].max(), parity)
        links = paths.table(paths.links, rows, width)
        near = nearby(profile.memory["graph"], links)
        near = np.pad(near, [(0, 0), (_widened(near.shape[1], parity) - near.shape[1], 0)])
        inputs = with_nothing_left_out(profile.feed.inputs(rows, links, near))
        if self.training:
            inputs["own"] = profile.own_share(near, inputs["minute"])
            no_traffic, no_driver = rng.random((2, self.size)) < profile.options.hide
            inputs["traffic"][no_traffic] = 0
            if "driver" in inputs:
                inputs["driver"][no_driver] = inputs["driver_links"][no_driver | no_traffic] = 0
        seconds = np.maximum(paths.table(paths.seconds, rows, width), LEAST_SECONDS) * (links > 0)
        return inputs, seconds.astype(np.float32), normalised(counted)


def _widened(width: int, parity: int | None) -> int:
    return width if parity is None else width + (width + parity) % 2


def with_nothing_left_out(inputs: Arrays) -> Arrays:
    return inputs | {"own": np.zeros((*inputs["traffic_links"].shape, 4), np.float32)}


def by_length(paths: Paths) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and padded links of groups of routes to predict together."""
    order, groups = np.argsort(-paths.size, kind="stable"), []
    while len(order):
        width = paths.size[order[0]]
        rows, order = np.split(order, [min(GROUP_ROUTES, GROUP_LINKS // width)])
        groups.append((rows, paths.table(paths.links, rows, width)))
    return groups
