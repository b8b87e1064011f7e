"""MetaST's training: Reptile on blocks of the source's days, then fine-tuning."""

from dataclasses import replace
from typing import Any

import numpy as np

from keras_st.backend import keras
from keras_st.tasks.demand.batches import DemandBatches
from keras_st.tasks.demand.transfer.tuning import recast, source_job, starting_from, train_on, tuning_job
from keras_st.tasks.job import Job
from keras_st.tasks.network import Network
from keras_st.training.batches import in_groups

TASK_DAYS = 3
INNER_STEPS = 5
OUTER_RATE = 0.5


def meta_train(job: Job) -> Network:
    if job.previous or job.source is None:
        return train_on(job)
    source = source_job(job)
    source = replace(source, run=replace(job.run, callbacks=(Reptile(), *job.run.callbacks)))
    start = starting_from(recast(source, MetaJob).train(stage="pretrain").model, job)

    def with_frozen_memory() -> keras.Model:
        model = start()
        model.get_layer("memory").memory.trainable = False
        return model

    return tuning_job(job).train(with_frozen_memory, "tune")


class Reptile(keras.callbacks.Callback):
    """After each task's steps, keep only part of the way that they went."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.start = [weight.numpy().copy() for weight in self.model.trainable_weights]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if (batch + 1) % INNER_STEPS == 0:
            for start, weight in zip(self.start, self.model.trainable_weights, strict=True):
                start += OUTER_RATE * (weight.numpy() - start)
                weight.assign(start.copy())


class TaskBatches(DemandBatches):
    """Each `INNER_STEPS` batches in a row come from one block of days, as a new city's would."""

    def plan(self, rng: np.random.Generator) -> list[np.ndarray]:
        batches, size = super().plan(rng), self.size
        firsts, reach = np.unique(np.concatenate(batches)), TASK_DAYS * self.profile.layout.steps_per_day / 2
        middles = rng.choice(firsts, -(-len(batches) // INNER_STEPS))
        tasks = [rng.choice(firsts[abs(firsts - middle) <= reach], INNER_STEPS * size) for middle in middles]
        return in_groups(np.concatenate(tasks), size)


class MetaJob(Job):
    def training(self) -> TaskBatches:
        return TaskBatches(self.profile, ~self.held_out, self.settings.recipe, True, self.run.seed)
