"""Where a fit runs: on one device, on all of a machine's GPUs, or on several machines."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from keras_st.backend import keras
from keras_st.errors import InputError


def find_strategy(choice: Any) -> Any:
    """The `tf.distribute.Strategy` for `fit`'s `strategy=`, or None for one device."""
    if choice == "single" or (choice is None and keras.backend.backend() != "tensorflow"):
        return None
    if keras.backend.backend() != "tensorflow":
        raise InputError(
            f"strategy={choice!r} needs KERAS_BACKEND=tensorflow, not {keras.backend.backend()}."
        )
    import tensorflow as tf

    if choice is None and tf.distribute.has_strategy():
        raise InputError("Call fit outside strategy.scope(), and give the strategy as strategy=.")
    if choice == "mirrored" or (choice is None and len(tf.config.get_visible_devices("GPU")) > 1):
        return _mirrored()
    return _multi_worker() if choice == "multi_worker" else choice


def ready_devices(strategy: Any) -> str:
    """Name the devices that a fit will use. On a GPU, only deterministic kernels let a seed repeat."""
    if keras.backend.backend() != "tensorflow":
        return keras.distribution.list_devices()[0].partition(":")[0].upper()
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    kind, count = "GPU" if gpus else "CPU", strategy.num_replicas_in_sync if strategy else 1
    return kind if count == 1 else f"{count} {kind}s"


@cache
def worker_total(strategy: Any) -> Callable[[int], int]:
    """A function that sums a number over the strategy's workers."""
    if strategy is None or strategy.num_replicas_in_sync == (local := len(strategy.extended.worker_devices)):
        return int
    import tensorflow as tf

    @tf.function(autograph=False)
    def total(number: Any) -> Any:
        return strategy.reduce("SUM", strategy.run(tf.identity, (number,)), axis=None)

    return lambda number: round(float(total(tf.constant(float(number)))) / local)


@cache
def _mirrored() -> Any:
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(
        tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    )


@cache
def _multi_worker() -> Any:
    """A process joins its cluster once, however many stages and fits follow."""
    import tensorflow as tf

    if not os.environ.get("TF_CONFIG"):
        raise InputError(
            'strategy="multi_worker" needs TF_CONFIG, which names the workers and this one among them.'
        )
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise InputError(
            f"Cannot join the workers ({error}). Make this fit the program's first use of TensorFlow, "
            "or create tf.distribute.MultiWorkerMirroredStrategy() at its start and give that as strategy=."
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"TF_CONFIG does not describe a cluster and a task in it: {error}") from error
