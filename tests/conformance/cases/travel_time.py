import numpy as np
import pandas as pd

import keras_st as kst
from keras_st.data.routes.sample import sample_routes
from tests.conformance.case import Case


class TravelTimeCase(Case):
    data = sample_routes(days=4, trips_per_day=300, size=4)
    since = pd.Timestamp("2024-03-07")
    target = data.trips[data.trips["departure"] > "2024-03-07 15:00"].iloc[0]
    moment = target["departure"]
    rows = data.traversals
    known = rows["enter_time"] + pd.to_timedelta(rows["seconds"] + 120, "s")

    def options(self, name, preset):
        return {"epochs": 1, "epoch_targets": 2_000 if name == "eta_trees" else 400}

    def made_by_moment(self, frame):
        return frame[frame["departure"] <= self.moment]

    def changed(self, rows):
        return kst.read_routes(rows, self.data.links, trips=self.data.trips)

    def corrupt_future(self):
        slower = self.rows["seconds"].mask(self.known >= self.moment, self.rows["seconds"] * 3)
        return self.changed(self.rows.assign(seconds=slower))

    def corrupt_last_input(self):
        """The last closed slots become three times as slow, and stay known when they were."""
        closed = self.moment.floor("5min")
        latest = self.known.between(closed - pd.Timedelta("15min"), closed, "left") & (self.rows["seq"] == 0)
        extra = 2 * self.rows["seconds"] * latest
        earlier = self.rows["enter_time"] - pd.to_timedelta(extra, "s")
        return self.changed(self.rows.assign(seconds=self.rows["seconds"] + extra, enter_time=earlier))

    def reads_last_input(self, name):
        return name != "avg"

    def predict(self, predictor):
        links = self.rows["link"][self.rows["trip"] == self.target["trip"]].tolist()
        request = {"departure": self.moment, "links": links, "driver": self.target["driver"]}
        return predictor.predict(self.data.until(self.moment), [request])

    def assert_agree(self, frame, prediction):
        row = frame[frame["trip"] == self.target["trip"]]
        np.testing.assert_allclose(
            row[["predicted", "live_share"]], prediction[["seconds", "live_share"]], 1e-4
        )

    def rebatched(self, predictor):
        return predictor.evaluate(self.data, since=self.moment).frame, ["trip"]


CASE = TravelTimeCase()
