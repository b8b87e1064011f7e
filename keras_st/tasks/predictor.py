"""What every fitted model can do, whatever its task."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from keras_st.data.clock import Moment, local_time
from keras_st.errors import InputError
from keras_st.files import FilePath
from keras_st.inputs.batches import Arrays
from keras_st.tasks import storage
from keras_st.tasks.estimator import Estimator
from keras_st.tasks.evaluation import Evaluation
from keras_st.tasks.formats import FORMAT_VERSION, upgraded
from keras_st.tasks.task import find_task

if TYPE_CHECKING:
    import keras

    from keras_st.tasks.job import Job

DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class Card:
    """How a predictor came to be.

    Attributes:
        task, name, preset, options: What `fit` was asked for.
        resolved: Every option, with the defaults of the day that it was fitted.
        period: The start and end of the data that it has seen.
        history: Each epoch's stage and logs.
        calibration: The validation errors that its intervals come from.
        interrupted: Whether Ctrl-C cut its training short.
        edited: Whether it was fitted from a user's edit of the network that `name` builds.
        reading: The options that its data was read with.
        trials: What `tune` tried, if it came from there.
    """

    task: str
    name: str
    preset: str
    options: dict[str, Any]
    resolved: dict[str, Any]
    period: tuple[pd.Timestamp, pd.Timestamp]
    history: list[dict[str, Any]] = field(default_factory=list)
    calibration: Any = None
    interrupted: bool = False
    edited: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Predictor(ABC):
    """A fitted model, with all it needs to answer in the user's own terms.

    `predict` builds requests in the form of the exported signatures and passes them to
    `call_signature`, so the same code runs against the estimator and against a server.

    Attributes:
        card: How it came to be.
        schema: The ids, lags and the like that turn data into inputs.
        estimator: Maps a batch of inputs to outputs.
        memory: Statistics of the training data that `update` adds to.
        server: Answers `(request, signature)` in the estimator's place, for a client.
        chief: False on all but one worker of a multi-worker fit; `save` and `export` then write nothing.

    Example:
        >>> demand = kst.datasets.sample_demand(days=9, shape=(2, 2))
        >>> kst.fit("ha", demand.until("2024-03-12")).update(demand).save("city.kst")
        >>> kst.load("city.kst").card.period == demand.period
        True
    """

    schema_type: ClassVar[Any]

    card: Card
    schema: Any
    estimator: Estimator
    memory: Arrays = field(default_factory=dict)
    server: Callable[[Arrays, str], Arrays] | None = None
    chief: bool = True

    @abstractmethod
    def predict(self, data: Any, *args: Any, **options: Any) -> pd.DataFrame: ...

    @abstractmethod
    def evaluate(self, data: Any, *args: Any, **options: Any) -> Evaluation: ...

    @abstractmethod
    def run_local(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        """What the exported `signature` would reply, from the estimator."""

    def call_signature(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        return (self.server or self.run_local)(request, signature)

    def calibrate(self, job: "Job") -> Any:
        """What intervals need to know of the errors on the job's held-out units, fit for JSON."""
        return None

    @property
    def model(self) -> "keras.Model":
        """The Keras model."""
        if not hasattr(self.estimator, "model"):
            raise InputError(
                f"{self.card.name!r} is not a single neural network, so it has no Keras model or SavedModel. "
                "Keep it with save(), or fit one that list_models() marks as a network."
            )
        return self.estimator.model

    @property
    def reading(self) -> dict[str, Any]:
        """The options that a reader applies when it is given this predictor as `like=`."""
        return self.card.reading

    @property
    def history(self) -> pd.DataFrame:
        """The losses and metrics of each epoch."""
        return pd.DataFrame(self.card.history, pd.RangeIndex(1, len(self.card.history) + 1, name="epoch"))

    @property
    def trials(self) -> pd.DataFrame:
        """The options, state and validation score of each of `tune`'s trials. The first has the defaults."""
        return pd.DataFrame(self.card.trials).rename_axis("trial")

    def update(self, data: Any, *, epochs: int | None = None, seed: int = 0, verbose: int = 1) -> Self:
        """A new predictor, trained on from this one, that also knows what is new in `data`."""
        from keras_st.api import update

        return cast(Self, update(self, data, epochs, seed, verbose))

    def save(self, path: FilePath) -> None:
        """Write a `.kst` file, which holds no code. An existing one is replaced whole or not at all."""
        if self.chief:
            storage.save(path, self.describe(), self.estimator, self.memory)

    def export(self, path: FilePath) -> Path:
        """Write a SavedModel for TF Serving as the next numbered version in `path`, and return its folder."""
        from keras_st.serving.export import export

        return export(self, path)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw the training curve, or what the model has learnt. See `keras_st.plots`."""
        from keras_st.plots import plot_predictor

        return plot_predictor(self, kind, **options)

    def describe(self, public: bool = False) -> str:
        """The JSON that heads a saved file. The `public` one, for servers, has no ids of people."""
        schema = getattr(self.schema, "public_json" if public else "to_json", self.schema.to_json)()
        return json.dumps(
            {"format_version": FORMAT_VERSION, **vars(self.card), "schema": schema}, default=_plain
        )

    def first_target(self, data: Any, since: Moment | None) -> pd.Timestamp:
        """Where scoring starts: at `since`, or where the fitted data ends, and never before that."""
        fitted_until = self.card.period[1]
        start = fitted_until if since is None else local_time(since, data.timezone, "since")
        if start < fitted_until:
            raise InputError(
                f"since={start} is inside the fitted period, which ends at {fitted_until}, so the score "
                "would flatter the model. Fit on data.until(since), or score from a later time."
            )
        if not len(data.since(start)):
            raise InputError(f"Nothing to score from {start}: the data ends at {data.period[1]}.")
        return start

    def __repr__(self) -> str:
        card = self.card
        options = "".join(f", {name}={value!r}" for name, value in card.options.items())
        options += ", edited" if card.edited else ""
        return (
            f"{type(self).__name__}({card.name!r}, preset={card.preset!r}{options})\n"
            f"fitted on {card.period[0]:%Y-%m-%d %H:%M} to {card.period[1]:%Y-%m-%d %H:%M}"
        )


def from_description(description: str, estimator: Any = None) -> Predictor:
    """The predictor that `describe` gave `description` of, around `estimator`."""
    fields = upgraded(json.loads(description), {})
    del fields["format_version"]
    predictor_type = find_task(fields["task"]).predictor_type
    schema = predictor_type.schema_type.from_json(fields.pop("schema"))
    fields["period"] = tuple(map(pd.Timestamp, fields["period"]))
    return predictor_type(Card(**fields), schema, estimator)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return value.isoformat()
    raise InputError(f"Cannot store the option {value!r}. Use numbers, text and lists as options.")
