"""What the conformance suite needs to know of a task. Each has a `CASE` in `cases/<task>.py`."""

from abc import ABC, abstractmethod


class Case(ABC):
    """Small synthetic `data`, the time `since` from which it is scored, and a `moment` in mid-test."""

    data = since = moment = None
    numbers = "predicted"
    """The column of `evaluate`'s frame that any change of input should move."""

    def options(self, name, preset):
        """Options that make this model's fit tiny."""
        return {"epochs": 1}

    @abstractmethod
    def made_by_moment(self, frame):
        """The rows of `evaluate`'s frame that are predicted at or before `moment`."""

    @abstractmethod
    def corrupt_future(self):
        """`data` with everything falsified that is not known at `moment`, its target included."""

    @abstractmethod
    def corrupt_last_input(self):
        """`data` with the latest input of the target at `moment` falsified."""

    @abstractmethod
    def reads_last_input(self, name):
        """False for the few models, such as a fixed mean, that ignore recent data by design."""

    @abstractmethod
    def predict(self, predictor):
        """`predictor.predict` for the target at `moment`, from the data up to there."""

    @abstractmethod
    def assert_agree(self, frame, prediction):
        """`evaluate`'s rows for the target at `moment` say what `self.predict` says."""

    @abstractmethod
    def rebatched(self, predictor):
        """`evaluate`'s frame for some of the targets, which then fall in other batches, with its keys."""
