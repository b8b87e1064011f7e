"""The fit loop on TensorFlow, for one device or for any `tf.distribute` strategy.

`keras.Model.fit` fails on several workers and on batches that do not divide among the devices.
This loop runs the model's own `train_step` and `test_step`, and the same callbacks, at the same speed.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_st.backend import keras
from keras_st.inputs.batches import Batch
from keras_st.training.dataset import Dataset
from keras_st.training.optimizer import GroupedAdamW

SHAPE_SAMPLES = 6

_map = partial(keras.tree.map_structure, none_is_leaf=False)


@keras.saving.register_keras_serializable("keras_st")
class DistributedAdamW(GroupedAdamW):
    """Clips once the devices' gradients are summed. Keras clips each share, which changes the result."""

    def _clip_gradients(self, gradients: Any) -> Any:
        return gradients

    def _all_reduce_sum_gradients(self, pairs: Any) -> Any:
        # A sparse gradient repeats rows, and neither its norm nor its square is that of their sum.
        dense = [(tf.convert_to_tensor(gradient), variable) for gradient, variable in pairs]
        gradients, variables = zip(*super()._all_reduce_sum_gradients(dense), strict=True)
        if self.global_clipnorm:
            gradients, _ = tf.clip_by_global_norm(gradients, self.global_clipnorm)
        return list(zip(gradients, variables, strict=True))


def fit(
    model: keras.Model,
    training: Dataset,
    validation: Dataset | None,
    epochs: range,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    """Train under the strategy that `model` was made in."""
    hooks = keras.callbacks.CallbackList(
        callbacks, model=model, epochs=epochs.stop, steps=len(training), verbose=0
    )
    train_pass = _Pass(model, model.train_step, training)
    test_pass = _Pass(model, model.test_step, validation) if validation else None
    logs: dict[str, float] = {}
    model.stop_training = False
    hooks.on_train_begin()
    for epoch in epochs:
        hooks.on_epoch_begin(epoch)
        for index, step in train_pass.steps(epoch):
            hooks.on_train_batch_begin(index)
            hooks.on_train_batch_end(index, logs := step())
            if model.stop_training:
                break
        if test_pass:
            hooks.on_test_begin()
            for index, step in test_pass.steps(0):
                hooks.on_test_batch_begin(index)
                hooks.on_test_batch_end(index, scores := step())
            hooks.on_test_end(scores)
            logs = logs | {f"val_{name}": score for name, score in scores.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    hooks.on_train_end(logs)


class _Pass:
    """One of a model's step functions, compiled, over one set of batches."""

    def __init__(self, model: keras.Model, step: Callable[[Batch], Any], batches: Dataset) -> None:
        self.model, self.step, self.batches = model, step, batches
        self.strategy = model.distribute_strategy
        self.replicas = self.strategy.num_replicas_in_sync
        self.compiled = tf.function(
            self._graph, autograph=False, reduce_retracing=True, jit_compile=model.jit_compile
        )
        # Tracing takes seconds, so the first trace already leaves open the axes that are seen to vary.
        indices = np.unique(np.linspace(0, len(batches) - 1, SHAPE_SAMPLES).astype(int))
        samples = [self._cut(0, int(index)) for index in indices]
        with self.strategy.scope():
            # Variables made during a trace would cost a second one.
            for part in (model._compile_loss, model._compile_metrics):
                if part is not None and not part.built:
                    part.build(samples[0][1], model.output)
        self.compiled.get_concrete_function(_map(_common_spec, *samples))

    def steps(self, epoch: int) -> Iterator[tuple[int, Callable[[], dict[str, float]]]]:
        """Each step of the epoch, ready to run. The next batch is cut meanwhile."""
        self.model.reset_metrics()
        with ThreadPoolExecutor(1) as cutter:
            ahead = cutter.submit(self._cut, epoch, 0)
            for index in range(len(self.batches)):
                batch = ahead.result()
                if index + 1 < len(self.batches):
                    ahead = cutter.submit(self._cut, epoch, index + 1)
                yield index, partial(self._run, batch)

    def _cut(self, epoch: int, index: int) -> Batch:
        return _divisible(self.batches.get(epoch, index), self.replicas)

    def _run(self, batch: Batch) -> dict[str, float]:
        return {name: float(value.numpy()) for name, value in self.compiled(batch).items()}

    def _graph(self, batch: Batch) -> Any:
        if self.model._distribute_strategy is None:
            return self.step(batch)

        def share(context: Any) -> Batch:
            return _map(lambda array: tf.split(array, self.replicas)[context.replica_id_in_sync_group], batch)

        self.strategy.run(self.step, (self.strategy.experimental_distribute_values_from_function(share),))
        with self.strategy.scope():
            return self.model.get_metrics_result()


def _divisible(batch: Batch, parts: int) -> Batch:
    """`batch`, made up to a multiple of `parts` with copies of no weight. Its mean loss stays the same."""
    size = len(next(iter(batch[0].values())))
    if size % parts == 0:
        return batch
    rows = np.arange(size + -size % parts)
    inputs, targets, weights = _map(lambda array: array[rows % size], batch)
    factors = ((rows < size) * len(rows) / size).astype(np.float32)
    return inputs, targets, _map(lambda array: (array.T * factors).T, weights)


def _common_spec(*arrays: np.ndarray) -> tf.TensorSpec:
    sizes = zip(*(array.shape for array in arrays), strict=True)
    return tf.TensorSpec([axis[0] if len(set(axis)) == 1 else None for axis in sizes], arrays[0].dtype)
