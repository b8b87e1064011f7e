"""The ids and windows that turn visits into a model's inputs."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import to_minutes
from keras_st.data.ids import Ids
from keras_st.data.visits.visits import Visits
from keras_st.errors import check_count, check_number
from keras_st.inputs.batches import Arrays

MAX_HISTORY = 10_000
FACTS = ("lat", "lon", "category")


@dataclass(frozen=True)
class History:
    """The options that shape a next-place model's inputs. Each can be given to `fit`.

    Attributes:
        max_history: How many of a user's latest visits a prediction reads.
        run: How many consecutive targets share one reading of their history, at most.
        sampled_places: With more places than this, training scores a sample of them. Predictions rank all.
        sessions: Where the model takes a session to end: `"day"`, or a gap such as `"24h"`. A request has
            only times, so by default this is the rule that the training data's sessions follow.
        masked: The share of visits that CTLE's pre-training hides. Above 0, batches are for pre-training.
        pretrain: The epochs of that pre-training, as a multiple of `epochs`.
        timed: The share of training targets whose time the model is told. Above 0, `predict` takes `at=`.
    """

    max_history: int = 512
    run: int = 16
    sampled_places: int = 768
    sessions: str | None = None
    masked: float = 0.0
    pretrain: float = 2.0
    timed: float = 0.0

    def __post_init__(self) -> None:
        check_count("max_history", self.max_history, most=MAX_HISTORY)
        check_count("run", self.run)
        check_count("sampled_places", self.sampled_places, least=2)
        check_number("masked", self.masked, most=0.9)
        check_number("pretrain", self.pretrain, most=1_000)
        check_number("timed", self.timed, most=1)

    @property
    def stride(self) -> int:
        """The longest run, which leaves its first target half of the history."""
        return min(self.run, max(self.max_history // 2, 1))


def tags(ids: Any) -> np.ndarray:
    """A positive number for each id, which says only which of them are equal."""
    return pd.factorize(ids)[0].astype(np.int32) + 1


class Sequences(NamedTuple):
    """Visits as a model's numbers, with the row of each one's user's `first` visit."""

    user: np.ndarray
    place: np.ndarray
    tag: np.ndarray
    minute: np.ndarray
    first: np.ndarray


@dataclass(frozen=True, eq=False)
class VisitSchema:
    """Cuts a model's inputs from visits, for training, scoring and serving alike.

    The inputs, all padded on the right:

    - `user[batch]`, `places[batch, visit]` and `minutes[batch, visit]`: a window of one user's visits;
    - `tags[batch, visit]`: positive, and equal where the places are, even those that the model does not know;
    - `at[batch, run]`: consecutive positions in it. The model predicts the visit after each, from
      the visits up to it;
    - `next_minutes[batch, run]`, only with `timed` above 0: the time of that visit, or 0 if it is not told;
    - `choices[batch, choice]`: the places to score, ascending, and the same in every row;
    - `offsets[batch, choice]`: the log of how many places each choice stands for; zero outside training.

    The output is `[batch, run, choice]` log-probabilities.

    Attributes:
        history: The options.
        users, places, categories: What the training data had.
        session_gap: The minutes between visits that end a session, or 0 for local days.
        facts: Which of `FACTS` the training data had, and so an answer carries.
    """

    history: History
    users: Ids
    places: Ids
    categories: Ids
    session_gap: int
    facts: tuple[str, ...] = ()

    def encode(self, visits: Visits) -> Sequences:
        frame, firsts, sizes = visits.frame, visits.bounds[:-1], np.diff(visits.bounds)
        return Sequences(
            self.users.codes(frame["user"].take(firsts)).repeat(sizes),
            self.places.codes(frame["place"]),
            tags(frame["place"]),
            to_minutes(visits.times),
            firsts.repeat(sizes),
        )

    def inputs(self, request: Arrays) -> Arrays:
        """The inputs for a request in the export's form, whose lengths are within `max_history`."""
        places, last = request["places"], request["length"][:, None] - 1
        inputs = {
            "user": self.users.codes(request["user"]),
            "places": self.places.codes(places),
            "tags": tags(places.ravel()).reshape(places.shape),
            "minutes": request["minutes"],
            "at": last,
        }
        if "at" in request:
            inputs["next_minutes"] = np.broadcast_to(request["at"][:, None], last.shape)
        return self.add_training_inputs(inputs)

    def add_training_inputs(self, inputs: Arrays) -> Arrays:
        """`inputs` with every place as a choice, and no target's time unless they tell it."""
        if self.history.timed:
            inputs = {"next_minutes": np.zeros_like(inputs["at"], np.int32)} | inputs
        return inputs | self.every_choice(len(inputs["places"]))

    def every_choice(self, batch: int) -> Arrays:
        shape = (batch, len(self.places))
        choices = np.broadcast_to(np.arange(1, shape[1] + 1, dtype=np.int32), shape)
        return {"choices": choices, "offsets": np.zeros(shape, np.float32)}

    def to_json(self) -> dict[str, Any]:
        ids = {name: getattr(self, name).values.tolist() for name in ("users", "places", "categories")}
        return {"history": asdict(self.history), **ids, "session_gap": self.session_gap, "facts": self.facts}

    def public_json(self) -> dict[str, Any]:
        """`to_json` without the users. A client sends their ids, and the export looks them up."""
        return self.to_json() | {"users": []}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        users, places, categories = (Ids(fields[n]) for n in ("users", "places", "categories"))
        facts = tuple(fields.get("facts", ()))
        return cls(History(**fields["history"]), users, places, categories, fields["session_gap"], facts)
