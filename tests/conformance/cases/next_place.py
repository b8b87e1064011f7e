from dataclasses import replace

import numpy as np
import pandas as pd

from keras_st.data.visits.sample import sample_visits
from tests.conformance.case import Case

TINY = {
    ("deepmove", "paper"): {"units": 8, "embedding_dim": 8},
    ("ctle", "paper"): {"embedding_dim": 16, "depth": 1, "feed_forward": 16},
    ("ctle", "default"): {"depth": 1, "pretrain": 1},
}


class NextPlaceCase(Case):
    """Users pass `max_history` during the test days, so both shared and single windows are scored."""

    data = sample_visits(users=6, days=10, places=40)
    since = pd.Timestamp("2024-03-11")
    numbers = "probability"
    row = np.flatnonzero(~data.opens & (data.times >= np.datetime64("2024-03-13T12:00")))[0]
    user, moment = data.frame.loc[row, ["user", "time"]]

    def options(self, name, preset):
        options = {"epochs": 1, "epoch_targets": 300, "batch_size": 4, "run": 8, "max_history": 36}
        return options | TINY.get((name, preset), {})

    def made_by_moment(self, frame):
        return frame[frame["time"] <= self.moment]

    def corrupt_future(self):
        frame = self.data.frame
        return self._with_places(frame["place"].mask(frame["time"] >= self.moment, "bar-005"))

    def corrupt_last_input(self):
        """The user's favourite place gains or loses that visit, so that even a count of visits changes."""
        places = self.data.frame["place"].copy()
        favourite = self.data.until(self.moment).of(self.user).frame["place"].mode()[0]
        places[self.row - 1] = "bar-005" if places[self.row - 1] == favourite else favourite
        return self._with_places(places)

    def _with_places(self, places):
        return replace(self.data, frame=self.data.frame.assign(place=places))

    def reads_last_input(self, name):
        return True

    def predict(self, predictor):
        return predictor.predict(self.data.until(self.moment), top_k=5)

    def assert_agree(self, frame, prediction):
        row = frame[(frame["time"] == self.moment) & (frame["user"] == self.user)].squeeze()
        first = prediction[prediction["user"] == self.user].iloc[0]
        assert row["predicted"] == first["place"]
        np.testing.assert_allclose(row["probability"], first["probability"], rtol=1e-4)

    def rebatched(self, predictor):
        some = self.data.of("user-001", "user-004")
        some = replace(some, frame=some.frame.assign(third=(some.frame.index % 3 == 0) & ~some.opens))
        return predictor.evaluate(some, since=self.since, targets="third").frame, ["time", "user"]


CASE = NextPlaceCase()
