"""ST-DAAN's training: both cities at once, through one network."""

from dataclasses import fields, replace

from keras_st.backend import keras
from keras_st.inputs.batches import Batches
from keras_st.models.stdaan.batches import JointBatches, JointProfile
from keras_st.tasks.job import Job
from keras_st.tasks.trainer import Trainer
from keras_st.training.warm_start import warm_start

# An update is a few steps, so that days of the target do not undo months of the source.
UPDATE_RATE_SHARE = 0.1


class JointTrainer(Trainer):
    """Without a source, the target is its own. An update trains on the target alone."""

    is_joint = True

    def train(self, job: Job) -> keras.Model:
        alone = replace(job, source=None)
        if job.previous:
            return self.fit_stage(
                alone.changed(learning_rate=job.config.recipe.learning_rate * UPDATE_RATE_SHARE)
            )
        both = self.fit_stage(_joint(job))
        warm_start(both, model := self.build(alone.with_profile(job.profile)))
        return model

    def build(self, job: Job) -> keras.Model:
        return super().build(job if job.source is None else _joint(job))

    def batches(self, job: Job, training: bool) -> Batches:
        job = job if job.source is None else _joint(job)
        return job.batches(training, JointBatches if isinstance(job.profile, JointProfile) else None)


def _joint(job: Job) -> Job:
    if isinstance(job.profile, JointProfile):
        return job
    own = {each.name: getattr(job.profile, each.name) for each in fields(job.profile)}
    options = {name: job.config.options[name] for name in ("resemble", "target_weight")}
    return job.with_profile(JointProfile(**own, **options))
