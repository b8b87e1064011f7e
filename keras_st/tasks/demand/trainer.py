"""How any demand network trains: on the busy regions of a mostly empty map, or first on another city."""

from dataclasses import replace
from typing import Any

from keras_st.backend import keras
from keras_st.inputs.demand.source import aligned_source
from keras_st.layers.quantile_loss import QuantileLoss
from keras_st.tasks.demand.busy import train_on_busy
from keras_st.tasks.demand.direct import has_knots
from keras_st.tasks.job import Job
from keras_st.tasks.trainer import Trainer
from keras_st.training.warm_start import warm_start

TUNING_RATE_SHARE = 0.1
TUNING_PATIENCE = 2


class DemandTrainer(Trainer):
    """With a source, it trains there, then on the target at a tenth of the rate until validation stalls."""

    def train(self, job: Job) -> keras.Model:
        window, recipe = job.config.task_options, job.config.recipe
        if job.source is None:
            skips = window.skip_quiet and not window.regions_per_example
            return train_on_busy(self, job) if skips else self.fit_stage(job)
        rate, patience = recipe.learning_rate * TUNING_RATE_SHARE, recipe.patience or TUNING_PATIENCE
        tuning = job.changed(learning_rate=rate, patience=patience)
        if job.previous:
            return self.fit_stage(tuning)
        source = source_job(job)
        return self.tune(tuning, source, self.pretrain(source))

    def compiled(self, job: Job, graph: keras.Model, loss: Any = None) -> keras.Model:
        return super().compiled(job, graph, loss or (QuantileLoss() if has_knots(graph) else None))

    def pretrain(self, source: Job) -> keras.Model:
        return self.fit_stage(source, "pretrain")

    def tune(self, job: Job, source: Job, pretrained: keras.Model) -> keras.Model:
        return self.fit_stage(job, "tune", lambda job: self.transferred(job, pretrained))

    def transferred(self, job: Job, pretrained: keras.Model) -> keras.Model:
        """The job's network, with what `pretrained` knows of any city."""
        warm_start(pretrained, model := self.build(job), same_city=False)
        return model


def source_job(job: Job) -> Job:
    """The job that trains the same network on the source. It validates only in order to stop early."""
    source = aligned_source(job.profile)
    validation_mask = job.config.task.split(source, None if job.config.recipe.patience else 0)
    return replace(job, data=source, validation_mask=validation_mask, source=None)
