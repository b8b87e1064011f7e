"""One version of any SavedModel, run in a session as TF Serving runs it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto
from tensorflow.python.saved_model.loader_impl import SavedModelLoader
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_st.errors import some
from keras_st.inputs.batches import Arrays
from keras_st.serving.conventions import WARMUP, cause
from keras_st.serving.protocol import HTTPError, Request

STATUSES = {
    tf.errors.InvalidArgumentError: 400,
    tf.errors.FailedPreconditionError: 400,
    tf.errors.OutOfRangeError: 400,
    tf.errors.NotFoundError: 404,
    tf.errors.ResourceExhaustedError: 429,
    tf.errors.UnimplementedError: 501,
    tf.errors.UnavailableError: 503,
    tf.errors.DeadlineExceededError: 504,
}
# Each request has a thread already, and handing its small operations to others only costs time.
IN_CALLING_THREAD = ConfigProto(inter_op_parallelism_threads=-1, allow_soft_placement=True)


class Servable:
    """A loaded and warmed version. Its memory is freed once no request refers to it."""

    def __init__(self, folder: Path) -> None:
        self.version = int(folder.name)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=IN_CALLING_THREAD)
        self._signatures = dict(SavedModelLoader(str(folder)).load(self._session, ["serve"]).signature_def)
        self._callables: dict[str, Callable[..., Any]] = {}
        self.metadata = {
            name: MessageToDict(
                signature, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
            )
            for name, signature in self._signatures.items()
        }
        self._signatures.pop("__saved_model_init_op", None)
        self.dtypes = {
            name: {
                key: np.dtype(tf.as_dtype(info.dtype).as_numpy_dtype)
                for key, info in signature.inputs.items()
            }
            for name, signature in self._signatures.items()
        }
        if (folder / WARMUP).exists():
            self._warm_up(folder / WARMUP)

    def predict(self, body: bytes) -> bytes:
        request = Request.parse(body)
        if request.signature not in self._signatures:
            raise HTTPError(
                f'Serving signature name: "{request.signature}" not found in signature def. '
                f"Choose from: {some(sorted(self._signatures), 20)}."
            )
        return request.reply(self.run(request.signature, request.tensors(self.dtypes[request.signature])))

    def run(self, name: str, inputs: Arrays) -> Arrays:
        signature = self._signatures[name]
        feeds, fetches = sorted(signature.inputs), sorted(signature.outputs)
        try:
            if name not in self._callables:
                # `Session.run` is slower, and refuses shapes that TF Serving leaves to the graph.
                options = CallableOptions(
                    feed=[signature.inputs[key].name for key in feeds],
                    fetch=[signature.outputs[key].name for key in fetches],
                )
                self._callables[name] = self._session._make_callable_from_options(options)
            outputs = self._callables[name](*(inputs[key] for key in feeds))
        except tf.errors.OpError as error:
            raise HTTPError(cause(error.message), STATUSES.get(type(error), 500)) from None
        return {
            key: np.asarray(value, object if isinstance(value, bytes) else None)
            for key, value in zip(fetches, outputs, strict=True)
        }

    def _warm_up(self, path: Path) -> None:
        for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
            log = PredictionLog.FromString(record)
            if log.HasField("predict_log"):
                request = log.predict_log.request
                inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
                self.run(request.model_spec.signature_name or "serving_default", inputs)
