"""A synthetic city, for demos and tests. Nothing in it was measured."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from keras_st.data.clock import to_minutes, weekday
from keras_st.data.demand.demand import Demand

START = pd.Timestamp("2024-03-04")
STEP = pd.Timedelta("30min")
BOUNDS = (9.96, 49.97, 10.04, 50.03)


def sample_demand(days: int = 28, shape: tuple[int, int] = (8, 6), seed: int = 0) -> Demand:
    """Synthetic pickups: homes peak in the morning, offices in the evening and bars at night.

    The whole city and each district also drift away from their routine for hours at a time,
    which a time-of-week mean cannot follow.
    """
    rng = np.random.default_rng(seed)
    times = pd.date_range(START, START + pd.Timedelta(days=days), freq=STEP, inclusive="left")
    hour = (times.hour + times.minute / 60).to_numpy()
    workday = weekday(to_minutes(times)) < 5

    def peak(at: float, width: float) -> np.ndarray:
        return np.exp((np.cos((hour - at) * np.pi / 12) - 1) * (12 / np.pi / width) ** 2)

    routines = np.stack(
        [
            np.where(workday, peak(8, 1.5), 0.6 * peak(12, 3)),
            np.where(workday, peak(18, 2), 0.2 * peak(15, 3)),
            np.where(workday, 0.4, 1.0) * peak(23, 2),
        ],
        axis=1,
    )
    drift = lfilter([1], [1, -0.96], rng.normal(size=(len(times), 4)) * 0.07, axis=0)
    activity = (0.15 + routines) * np.exp(drift[:, :1] + drift[:, 1:])
    y, x = np.meshgrid(np.linspace(0, 1, shape[0]), np.linspace(0, 1, shape[1]), indexing="ij")
    centres = [(0.8, 0.25), (0.45, 0.6), (0.15, 0.35)]
    districts = np.stack([np.exp(-((y - cy) ** 2 + (x - cx) ** 2) / 0.07) for cy, cx in centres])
    rate = 30 * np.tensordot(activity, districts + 0.01, axes=1)
    return Demand.from_array(rng.poisson(rate), START, STEP, bounds=BOUNDS)


def sample_trips(days: int = 28, shape: tuple[int, int] = (8, 6), seed: int = 0) -> pd.DataFrame:
    """The pickups of `sample_demand` as a synthetic trip file, one row each."""
    demand = sample_demand(days, shape, seed)
    counts = demand.counts.ravel().astype(int)
    step, region = np.divmod(np.repeat(np.arange(counts.size), counts), len(demand.regions))
    cells = demand.regions.iloc[region]
    west, south, east, north = BOUNDS
    late, up, right = np.random.default_rng(seed).uniform(0.001, 0.999, size=(3, len(step)))
    trips = {
        "pickup_time": (START + pd.to_timedelta((step + late) * STEP.total_seconds(), "s")).floor("s"),
        "pickup_latitude": south + (cells["row"].to_numpy() + up) * (north - south) / shape[0],
        "pickup_longitude": west + (cells["col"].to_numpy() + right) * (east - west) / shape[1],
    }
    return pd.DataFrame(trips).sort_values("pickup_time", ignore_index=True)
