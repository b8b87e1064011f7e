"""The contents of one exported version: signatures, warm-up requests and an example."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.serving.conventions import BATCHING, EXAMPLE, MAX_BATCH_ROWS, WARMUP, fingerprint
from keras_st.tasks import request_checks as checks
from keras_st.tasks.endpoint import Endpoint
from keras_st.tasks.predictor import DEFAULT_SIGNATURE, Predictor
from keras_st.tasks.task import find_task

# Each row of a reply may hold megabytes, so a small request must not ask for thousands.
MAX_DESCRIPTIONS = 64
BATCHING_PARAMETERS = f"""max_batch_size {{ value: {MAX_BATCH_ROWS} }}
batch_timeout_micros {{ value: 1000 }}
max_enqueued_batches {{ value: 1000 }}
pad_variable_length_inputs: true
"""


def write_version(predictor: Predictor, folder: Path) -> None:
    endpoints = find_task(predictor.card.task).endpoints(predictor)
    endpoints["describe"] = _describe(predictor.describe(public=True))
    archive = keras.export.ExportArchive()
    archive.track(predictor.model)
    for name, endpoint in endpoints.items():
        _add(archive, name, endpoint)
    try:
        archive.write_out(str(folder), verbose=False)
        (folder / WARMUP).parent.mkdir()
        with tf.io.TFRecordWriter(str(folder / WARMUP)) as records:
            for name, endpoint in endpoints.items():
                records.write(_warmup(name, endpoint))
    except tf.errors.OpError as error:
        # This is how TensorFlow reports a full disk.
        raise OSError(error.message.rpartition("; ")[2].split("\n")[0]) from error
    (folder / EXAMPLE).write_text(_body(endpoints[DEFAULT_SIGNATURE].example))
    if all(endpoint.paddable for endpoint in endpoints.values()):
        (folder / BATCHING).write_text(BATCHING_PARAMETERS)


@contextmanager
def on_any_device(model: keras.Model) -> Iterator[None]:
    """Keep recurrent layers from cuDNN, which they would choose wherever a GPU is visible."""
    chosen = [(layer, layer.use_cudnn) for layer in model._flatten_layers() if hasattr(layer, "use_cudnn")]
    try:
        for layer, _ in chosen:
            layer.use_cudnn = False
        yield
    finally:
        for layer, choice in chosen:
            layer.use_cudnn = choice


def _add(archive: keras.export.ExportArchive, name: str, endpoint: Endpoint) -> None:
    specs = {key: tf.TensorSpec(spec.shape, spec.dtype, key) for key, spec in endpoint.inputs.items()}

    def checked(request: dict[str, Any]) -> dict[str, Any]:
        reply = endpoint.function(checks.conforming(request, specs))
        return {key: _finite(key, tensor) for key, tensor in reply.items()}

    for resource in endpoint.resources:
        archive.track(resource)
    graph = archive.add_endpoint(name, checked, [specs]).get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    if foreign := {node.op for node in nodes if node.op.startswith("CudnnRNN") or "PyFunc" in node.op}:
        raise InputError(
            f"The model uses {', '.join(sorted(foreign))}, which TF Serving cannot run on a CPU. "
            "Build it from keras.ops and Keras's own recurrent layers."
        )


def _finite(name: str, tensor: Any) -> Any:
    if not tensor.dtype.is_floating:
        return tensor
    message = f"The request's values are too extreme to answer: {name} is not finite."
    return checks.refuse(tensor, ~tf.math.is_finite(tensor), message)


def _describe(description: str) -> Endpoint:
    """Gives the predictor's JSON, or nothing to a caller whose `known` is its fingerprint.

    TF Serving's REST API refuses a signature that has no input.
    """

    def describe(request: dict[str, Any]) -> dict[str, Any]:
        known, message = request["known"], f"describe sends at most {MAX_DESCRIPTIONS} descriptions at once."
        # A batching server joins many clients' checks, which cost nothing.
        unknown = tf.math.count_nonzero(tf.not_equal(known, fingerprint(description)))
        known = checks.refuse(known, unknown > MAX_DESCRIPTIONS, message)
        is_known = tf.cast(tf.equal(known, fingerprint(description)), tf.int32)
        return {"json": tf.gather(tf.constant([description, ""]), is_known)}

    return Endpoint(describe, {"known": tf.TensorSpec([None], tf.string)}, {"known": np.array([""])})


def _warmup(signature: str, endpoint: Endpoint) -> bytes:
    log = PredictionLog()
    request = log.predict_log.request
    request.model_spec.signature_name = signature
    for name, spec in endpoint.inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(endpoint.example[name].tolist(), spec.dtype))
    return log.SerializeToString()


def _body(example: Arrays) -> str:
    """A request in columnar form, one input to a line."""
    lines = [f'  "{name}": {json.dumps(array.tolist())}' for name, array in example.items()]
    return '{"inputs": {\n' + ",\n".join(lines) + "\n}}\n"
