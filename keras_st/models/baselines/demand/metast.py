"""MetaST: a network that is trained to be fine-tuned."""

from typing import Any, Self

import keras
import numpy as np
from keras import layers, ops

from keras_st.errors import check_counts
from keras_st.inputs.batches import Batches, batched
from keras_st.inputs.demand.batches import DemandBatches
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.inputs.tensors import shared_frames
from keras_st.layers.base import FullPrecision, Join, Table, serializable
from keras_st.layers.raster import FromRaster, ToRaster
from keras_st.layers.window_lstm import WindowLSTM
from keras_st.models.baselines.demand.head import count_model
from keras_st.models.baselines.demand.scaled_lags import ScaledLags
from keras_st.tasks.demand.trainer import DemandTrainer
from keras_st.tasks.job import Job
from keras_st.tasks.trainer import Trainer

CLUSTER_WEIGHT = 1e-4

TASK_DAYS = 3
INNER_STEPS = 5
OUTER_RATE = 0.5


def metast(
    profile: DemandProfile, *, filters: int = 16, lstm_units: int = 32, patterns: int = 4
) -> keras.Model:
    """A CNN and an LSTM, and a memory of daily patterns that cities share (Yao et al., WWW 2019).

    With `source=`, it is meta-trained there and then fine-tuned with its memory frozen.

    It differs from the publication in that it convolves the whole map, not a 7x7 patch per region; is
    sized for a CPU (the authors' has 64 filters and 128 LSTM units); and ends in a softplus. One source
    is given, so the tasks are blocks of its days, and Reptile, a first-order method, stands in for MAML.

    Args:
        profile: The training data's sizes and statistics.
        filters: The width of each of three convolutions.
        lstm_units: The width of the LSTM.
        patterns: The rows of the memory, one for each cluster of regions.
    """
    check_counts(filters=filters, lstm_units=lstm_units, patterns=patterns)
    inputs, layout = profile.inputs(), profile.layout
    frames = shared_frames(ScaledLags.of(profile)(inputs), profile.window.history, keras.ops)
    images = ToRaster.of(layout)(frames)
    for _ in range(3):
        images = layers.Conv2D(filters, 3, padding="same", activation="relu")(images)
    state = WindowLSTM(lstm_units, profile.window.history)(FromRaster.of(layout)([images, frames]))
    recalled = PatternMemory.of(_daily_clusters(profile, patterns), patterns, name="memory")(state)
    return count_model(
        "metast", profile, inputs, layers.Dense(len(layout.channels))(Join()([state, recalled]))
    )


def _daily_clusters(profile: DemandProfile, count: int) -> np.ndarray:
    """Each region's k-means cluster, by the shape of its average day."""
    from sklearn.cluster import KMeans

    week = profile.average_week.sum(-1)
    days = week.reshape(7, -1, week.shape[1]).mean(0).T
    shapes = days / (days.mean(1, keepdims=True) + 1e-6)
    distinct = len(np.unique(shapes.round(3), axis=0))
    return KMeans(min(count, distinct), random_state=profile.seed).fit_predict(shapes)


@serializable
class PatternMemory(FullPrecision):
    """Each region's state `[batch, run, region, feature]` recalls a blend of a few learnt patterns.

    While `memory` is trainable, a small cross-entropy draws a region's attention to its cluster's pattern.

    Args:
        regions: How many regions there are.
        patterns: The rows of the memory.
        width: The width of a row, and of the output.
    """

    def __init__(self, regions: int, patterns: int, width: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.clusters = Table((regions,), "int32")
        self.memory = self.add_weight((patterns, width), "glorot_uniform")

    @classmethod
    def of(cls, clusters: np.ndarray, patterns: int, **kwargs: Any) -> Self:
        layer = cls(len(clusters), patterns, **kwargs)
        layer.clusters.values.assign(clusters)
        return layer

    def build(self, shape: Any) -> None:
        width = self.memory.shape[1]
        self.query = self.add_weight((shape[-1], width), "glorot_uniform")
        self.kernel = self.add_weight((width, width), "glorot_uniform")

    def call(self, states: Any, training: bool | None = None) -> Any:
        scores = ops.log_softmax(ops.matmul(states, ops.matmul(self.query, ops.transpose(self.memory))))
        if training and self.memory.trainable:
            wanted = ops.one_hot(self.clusters.values, self.memory.shape[0])
            self.add_loss(-CLUSTER_WEIGHT * ops.mean(ops.sum(wanted * scores, axis=-1)))
        return ops.matmul(ops.exp(scores), ops.matmul(self.memory, self.kernel))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:-1], self.memory.shape[1])


class MetaTrainer(DemandTrainer):
    """Reptile on blocks of the source's days, then fine-tuning with the memory frozen."""

    def pretrain(self, source: Job) -> keras.Model:
        return _TaskTrainer().fit_stage(source, "pretrain", callbacks=[Reptile()])

    def transferred(self, job: Job, pretrained: keras.Model) -> keras.Model:
        model = super().transferred(job, pretrained)
        model.get_layer("memory").memory.trainable = False
        return model


class _TaskTrainer(Trainer):
    def batches(self, job: Job, training: bool) -> Batches:
        return job.batches(training, TaskBatches if training else None)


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

    def sample_epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        batches, size = super().sample_epoch(rng), self.size
        firsts, reach = np.unique(np.concatenate(batches)), TASK_DAYS * self.profile.layout.steps_per_day / 2
        middles = rng.choice(firsts, -(-len(batches) // INNER_STEPS))
        tasks = [rng.choice(firsts[abs(firsts - middle) <= reach], INNER_STEPS * size) for middle in middles]
        return batched(np.concatenate(tasks), size)
