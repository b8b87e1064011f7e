"""How a network is built, fed and trained."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.batches import Batches
from keras_st.layers.zoo_model import ZooModel
from keras_st.tasks.config import imported
from keras_st.tasks.job import Job
from keras_st.training import train
from keras_st.training.optimizer import make_optimizer
from keras_st.training.warm_start import warm_start


class Trainer:
    """One plain stage. A model that trains in its own way names a subclass in its row of the zoo.

    Attributes:
        is_joint: Whether its network and batches hold the source city too.
    """

    is_joint = False

    def train(self, job: Job) -> keras.Model:
        """The trained model that the predictor answers with."""
        return self.fit_stage(job)

    def batches(self, job: Job, training: bool) -> Batches:
        return job.batches(training)

    def build(self, job: Job) -> keras.Model:
        """The compiled network, with the previous predictor's weights if there is one."""
        config = job.config
        model = imported(config.spec.builder)(job.profile, **config.model_options)
        if not isinstance(getattr(model, "input", None), dict):
            raise InputError(
                f"The builder of {config.spec.name!r} must return keras.Model(profile.inputs(), ...)."
            )
        model = self.compiled(job, model, model.loss)
        if job.previous:
            warm_start(job.previous.model, model)
        return model

    def compiled(self, job: Job, graph: keras.Model, loss: Any = None) -> keras.Model:
        """`graph` as a model of the job's data, with the recipe's optimiser, and `loss` or the task's."""
        model = ZooModel.wrap(graph, job.profile.fingerprint)
        model.compile(make_optimizer(job.config.recipe), loss or job.config.task.loss(job.profile))
        return model

    def fit_stage(
        self,
        job: Job,
        stage: str = "",
        make_model: Callable[[Job], keras.Model] | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> keras.Model:
        """Train `make_model(job)`, by default the built network, and add its epochs to the job's history."""
        config, stage = job.config, stage or ("refit" if job.previous else "fit")
        make = partial(make_model or self.build, job)
        if not config.recipe.epochs:
            return make()
        model, history = train.train(
            make,
            self.batches(job, training=True),
            self.batches(job, training=False) if job.validation_mask.any() else None,
            config.recipe,
            job.run,
            label=f"{config.spec.name} {stage}",
            seed=job.seed,
            metrics=config.task.metrics,
            callbacks=callbacks,
        )
        job.history.extend({"stage": stage, **logs} for logs in history)
        return model
