"""CTLE's two stages: its encoder learns from masked visits, and then a next-place network learns on it."""

from dataclasses import replace

from keras_st.backend import keras
from keras_st.models.ctle.encoder import VisitEncoder
from keras_st.tasks.config import Config, imported
from keras_st.tasks.job import Job
from keras_st.tasks.next_place.insight import encoder_of
from keras_st.tasks.trainer import Trainer
from keras_st.training.warm_start import warm_start


class MaskedTrainer(Trainer):
    """An update runs both stages again, unless the encoder was fine-tuned with the network."""

    def train(self, job: Job) -> keras.Model:
        head, masking = job.changed(masked=0), self.pretraining(job.config)
        epochs = round(job.config.task_options.pretrain * job.config.recipe.epochs)
        if not (masking and masking.task_options.masked and epochs):
            return self.fit_stage(head)
        if job.previous and encoder_of(job.previous.model).trainable:
            return self.fit_stage(head)
        stage = "pretrain again" if job.previous else "pretrain"
        pretrained = self.fit_stage(
            replace(job, config=masking.changed(epochs=epochs)), stage, self._masked_model
        )
        return self.fit_stage(head, make_model=lambda job: self.with_encoder(job, encoder_of(pretrained)))

    def pretraining(self, config: Config) -> Config | None:
        """The model and options of the first stage, if there is one."""
        return config

    def with_encoder(self, job: Job, encoder: VisitEncoder) -> keras.Model:
        model = self.build(job)
        encoder_of(model).set_weights(encoder.get_weights())
        return model

    def _masked_model(self, job: Job) -> keras.Model:
        model = imported(job.config.spec.builder)(job.profile, **job.config.model_options)
        if job.previous:
            warm_start(encoder_of(job.previous.model), encoder_of(model))
        return model
