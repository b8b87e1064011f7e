"""How often the 90% intervals of totals hold, over the last 14 days of the whole-day test sets."""

import argparse
import runpy
import warnings

import numpy as np
import pandas as pd
from common import data_folder
from scipy.spatial import KDTree

import keras_st as kst

DISTRICTS = 8


def districts(demand):
    """Equally many regions in each, and near each other where positions are known."""
    regions = demand.regions
    points = regions[["row", "col"] if regions["lat"].isna().any() else ["lat", "lon"]].to_numpy(float)
    parts = np.array_split(KDTree(points, leafsize=1).indices, DISTRICTS)
    return {regions["id"].iloc[row]: number for number, rows in enumerate(parts) for row in rows}


def coverages(model, demand):
    since = demand.end - pd.Timedelta(days=14)
    predictor = kst.pretrained() if model is None else kst.fit(model, demand.until(since), verbose=0)
    totals = {"city": {"groups": "city"}, "districts": {"groups": districts(demand)}}
    if len(demand.channels) == 2:
        totals |= {"net by district": totals["districts"] | {"net": True}, "net by region": {"net": True}}
    job = {"horizon": "24h", "at": "18:00", "window": "3h", "level": 90}
    return {
        name: predictor.evaluate(demand, since, **job, **sums).metrics["coverage"]
        for name, sums in totals.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="by default, anycity with no fit")
    model, folder = parser.parse_args().model, data_folder() / "cities"
    read = runpy.run_path(str(folder / "score.py"))["read"]
    warnings.simplefilter("ignore", kst.DataWarning)
    table = pd.DataFrame(
        {path.stem: coverages(model, read(path)) for path in sorted(folder.glob("test/*.npz"))}
    ).T
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())
