"""The graph of nearby regions."""

import numpy as np

from keras_st.data.demand.layout import Layout
from keras_st.data.earth import to_metres

NEIGHBOURS = 8


def nearest_regions(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Each region's nearest others, `[region, neighbour]`, and their Gaussian weights, which sum to one."""
    from scipy.spatial import KDTree

    regions = layout.regions
    if len(regions) == 1:
        return np.zeros((1, 1), int), np.ones((1, 1))
    points = regions[["row", "col"]].to_numpy(float)
    if not layout.grid and regions[["lat", "lon"]].notna().all(axis=None):
        points = to_metres(regions[["lon", "lat"]].to_numpy(), regions["lat"].mean())
    distances, members = KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))
    # Stations can share a spot, so a region need not be first among its own nearest.
    others = np.argsort(members == np.arange(len(points))[:, None], axis=1, stable=True)[:, :-1]
    distances, members = (np.take_along_axis(array, others, 1) for array in (distances, members))
    # Each region has its own width, so that a remote one's weights do not all vanish.
    weights = np.exp(-((distances / (distances.mean(1, keepdims=True) + 1e-9)) ** 2))
    return members, weights / weights.sum(1, keepdims=True)
