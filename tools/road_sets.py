"""The real road data sets, with their splits."""

from common import data_folder

import keras_st as kst

SPLITS = {"sf_taxi": ("2008-06-03", "2008-06-05"), "kdd17_tollgate": ("2016-10-22", "2016-10-23")}


def road_set(name):
    """The routes, and the times at which validation and test start."""
    folder = data_folder() / "roads" / name
    tables = {table: folder / f"{table}.parquet" for table in ("links", "trips")}
    return kst.read_routes(folder / "traversals.parquet", **tables), *SPLITS[name]
