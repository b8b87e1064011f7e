"""Synthetic data made by arithmetic alone, and the tiny predictors that each format version keeps of it.

`python -m tests.tasks.stored.cases` writes the folder of a new version. An existing one never changes.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import keras_st as kst
from keras_st.tasks.predictor import FORMAT_VERSION

START = pd.Timestamp("2024-03-04")
TINY_DMVST = {"filters": 2, "lstm_units": 2, "head_units": [4]}
OPTIONS = {
    "ha": {},
    "dmvst": TINY_DMVST,
    "auto": {"members": [{"model": "dmvst", **TINY_DMVST}, "ridge", {"model": "lightgbm", "leaves": 2}]},
    "stdaan": {"lstm_filters": [2], "conv_filters": 2, "head_units": [4], "epoch_targets": 5_000},
    "deepmove": {"units": 4, "embedding_dim": 4},
    "ctle": {"embedding_dim": 4, "heads": 1, "feed_forward": 4, "depth": 1},
    "dueta": {"units": 4, "node_units": 2, "filters": 4, "head_units": [4]},
}


def demand():
    steps = np.arange(9 * 24)[:, None, None]
    values = (steps % 24 // 3 + steps * 7 % 3) * np.array([[0, 1], [2, 5]])
    return kst.Demand.from_array(values, START, "1h")


def visits():
    row = np.arange(240)
    place = (row * row // 7 + row % 4) % 9
    frame = {"user": row % 4, "time": START + pd.to_timedelta(row * 50, "min"), "place": place}
    return kst.read_visits(pd.DataFrame(frame).assign(lat=50 + place / 100, lon=10 + place % 3 / 100))


def routes():
    """Trips of three links around a ring of six."""
    trip, seq = np.divmod(np.arange(900), 3)
    rows = {"trip": trip, "seq": seq, "link": (trip + seq) % 6, "seconds": 20 + (trip * 7 + seq * 3) % 25}
    ring = {"link": range(6), "from_node": range(6), "to_node": [1, 2, 3, 4, 5, 0], "length_m": 200}
    times = START + pd.to_timedelta(trip * 15 + seq, "min")
    return kst.read_routes(pd.DataFrame(rows).assign(time=times, driver=trip % 3), pd.DataFrame(ring))


DATA = {"demand": demand, "next_place": visits, "travel_time": routes}


def answer(predictor):
    data = DATA[predictor.card.task]()
    if predictor.card.task == "next_place":
        return predictor.predict(data, top_k=3)
    if predictor.card.task == "demand":
        return predictor.predict(data, horizon=3, level=90)
    return predictor.predict(data, {"departure": "2024-03-07 02:00", "links": [1, 2], "driver": 1}, level=90)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    folder.mkdir()
    for name, options in OPTIONS.items():
        data = DATA[kst.list_models().set_index("name")["task"][name]]()
        predictor = kst.fit(name, data, epochs=1, verbose=0, **options)
        predictor.save(folder / f"{name}.kst")
        answer(predictor).to_csv(folder / f"{name}.csv", index=False)
