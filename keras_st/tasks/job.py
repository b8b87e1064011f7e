"""One fit, from settings and data to a predictor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_st.data.clock import Moment
from keras_st.errors import InputError
from keras_st.tasks.predictor import Card, Predictor
from keras_st.tasks.settings import Settings
from keras_st.tasks.task import check_data
from keras_st.training.batches import Batches
from keras_st.training.recipe import Run

if TYPE_CHECKING:
    import keras

    from keras_st.tasks.network import Network

# Training on from fitted weights is short and gentle, so that it adds to what they know.
UPDATE_EPOCH_SHARE = 0.2
UPDATE_RATE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that an estimator or a trainer needs.

    Attributes:
        settings: The model and its options.
        data: All the data given to `fit`.
        held_out: Which of its units are for validation.
        source: Another city's data, if given.
        run: The seed, verbosity and the like.
        previous: The predictor to train on from, in a refit or an update.
        history: Each epoch's logs, filled in as the job trains.
    """

    settings: Settings
    data: Any
    held_out: np.ndarray
    source: Any = None
    run: Run = field(default_factory=Run)
    previous: Predictor | None = None
    history: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def start(
        cls,
        settings: Settings,
        data: Any,
        validation: float | Moment | None = None,
        source: Any = None,
        run: Run | None = None,
    ) -> Self:
        check_data(data, settings.task.data_type)
        if source is not None:
            if settings.row.task != "demand" or not settings.row.is_network:
                raise InputError(f"{settings.name!r} cannot learn from source=; neural demand models can.")
            check_data(source, settings.task.data_type, "source")
        return cls(settings, data, settings.task.split(data, validation), source, run or Run())

    @cached_property
    def profile(self) -> Any:
        return self.settings.task.profile_type.of(self)

    def training(self) -> Batches:
        return self.batches(~self.held_out, training=True)

    def validation(self) -> Batches | None:
        return (self.batches(self.held_out) or None) if self.held_out.any() else None

    def batches(self, chosen: np.ndarray, training: bool = False) -> Batches:
        kind = self.settings.task.batches_type(self.settings.task_options)
        return kind(self.profile, chosen, self.settings.recipe, training, self.run.seed)

    def build(self) -> "keras.Model":
        """The compiled network, with the previous predictor's weights if there is one."""
        from keras_st.training.carry import carry_weights
        from keras_st.training.optimizer import make_optimizer

        settings = self.settings
        model = settings.builder(self.profile, **settings.model_options)
        if not isinstance(getattr(model, "input", None), dict):
            raise InputError(
                f"The builder of {settings.name!r} must return keras.Model(profile.inputs(), ...)."
            )
        model.compile(make_optimizer(settings.recipe), model.loss or settings.task.loss(self.profile))
        if self.previous:
            carry_weights(self.previous.model, model)
        return model

    def train(self, make_model: Callable[[], "keras.Model"] | None = None, stage: str = "") -> "Network":
        """Train `make_model()`, by default the built network, on this job's batches."""
        from keras_st.tasks.network import Network
        from keras_st.training.train import train

        settings = self.settings
        stage = stage or ("refit" if self.previous else "fit")
        model, history = train(
            make_model or self.build,
            self.training(),
            self.validation(),
            settings.recipe,
            self.run,
            label=f"{settings.name} {stage}",
            metrics=settings.task.metrics,
        )
        self.history.extend({"stage": stage, **logs} for logs in history)
        return Network(model)

    def fit(self) -> Predictor:
        """Fit once, on the units that are not held out."""
        settings = self.settings
        estimator = settings.row.estimator.fit(self, **settings.model_options)
        start, end = self.data.period
        card = Card(settings.row.task, settings.name, settings.preset, dict(settings.options), (start, end))
        if self.previous:
            card = self.previous.card
            card = replace(card, period=(min(start, card.period[0]), max(end, card.period[1])))
        card = replace(card, history=[*card.history, *self.history], interrupted=self.run.interrupted)
        chief = self.run.is_chief and (not self.previous or self.previous.chief)
        return settings.task.predictor_type(
            card, self.profile.schema, estimator, self.profile.memory, chief=chief
        )

    def finish(self) -> Predictor:
        """Fit, calibrate on the held-out units, then learn from those too if the recipe refits."""
        with self.run.course.interruptible():
            predictor = self.fit()
            if not self.held_out.any():
                return predictor
            predictor.card = replace(predictor.card, calibration=predictor.calibrate(self))
            epochs = round(self.settings.recipe.refit * self.settings.recipe.epochs)
            return self.after(predictor, epochs).fit() if epochs and not self.run.interrupted else predictor

    def after(self, previous: Predictor, epochs: int | None = None) -> Self:
        """The job that trains on from `previous`, with nothing held out."""
        recipe = self.settings.recipe
        if epochs is None:
            epochs = max(round(recipe.epochs * UPDATE_EPOCH_SHARE), 1)
        settings = self.settings.changed(
            epochs=epochs, learning_rate=recipe.learning_rate * UPDATE_RATE_SHARE
        )
        return replace(
            self, settings=settings, held_out=np.zeros_like(self.held_out), previous=previous, history=[]
        )
