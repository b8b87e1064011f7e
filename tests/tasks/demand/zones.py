"""A synthetic town whose zones A to D average 50, 100, 150 and 200 an hour."""

import numpy as np
import pandas as pd

import keras_st as kst

START = pd.Timestamp("2024-04-01")
MEANS = {"A": 50, "B": 100, "C": 150, "D": 200}


def rates(days, means=MEANS):
    """`[hour, zone]`, with a peak each afternoon."""
    return np.outer(1 - 0.5 * np.cos(np.arange(days * 24) * np.pi / 12), list(means.values()))


def counts(days, seed=0, means=MEANS):
    return np.random.default_rng(seed).poisson(rates(days, means)).astype(float)


def zones(values, first_day=0, ids=tuple(MEANS), **options):
    start = START + pd.Timedelta(days=first_day)
    return kst.Demand.from_array(values, start, "1h", regions=pd.DataFrame({"id": ids}), **options)


def tomorrow(predictor, demand):
    """Each zone's mean forecast for the next day."""
    return predictor.predict(demand, 24).groupby("region")["forecast"].mean().to_dict()
