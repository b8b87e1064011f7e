"""The real visits, and their protocols and a stopwatch for the plain models."""

import time

from common import data_folder

import keras_st as kst


def visit_set(name):
    """The visits, the times at which validation and test start, and the column that marks the targets.

    NYC is GETNext's split. In Hangzhou a session is a day, repeats are collapsed, and every visit
    after a day's first is a target.
    """
    if name == "hangzhou":
        visits = kst.read_visits(data_folder() / "visits/hangzhou_cell.parquet", collapse=True)
        return visits, "2012-10-05", "2012-10-07", None
    visits = kst.read_visits(data_folder() / "visits/foursquare_nyc_getnext.parquet")
    starts = visits.frame.groupby("split")["time"].min()
    return visits, starts["val"], starts["test"], "is_target"


def pass_seconds(model, batches):
    """The time to train on `batches`, once the first few have made Keras trace a graph for any shape."""
    for batch in batches[:3]:
        model.train_on_batch(*batch)
    start = time.perf_counter()
    for batch in batches:
        model.train_on_batch(*batch)
    return time.perf_counter() - start
