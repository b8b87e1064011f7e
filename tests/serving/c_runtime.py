"""Runs a SavedModel in TensorFlow's C runtime, which TF Serving is built on. Imports no TensorFlow or Keras.

`python c_runtime.py JOBS.json` prints each job's outputs or error. A job has a `folder`, `feeds` of
`[tensor name, dtype, values]`, and `fetches`, the tensor names by output.
"""

import ctypes as c
import json
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

LIBRARY = Path(find_spec("tensorflow").origin).with_name("libtensorflow_cc.so.2")
CODES = {"DT_FLOAT": 1, "DT_DOUBLE": 2, "DT_INT32": 3, "DT_STRING": 7, "DT_INT64": 9, "DT_BOOL": 10}
NUMBERS = {1: np.float32, 2: np.float64, 3: np.int32, 9: np.int64, 10: np.bool_}
STRING_BYTES = 24
Pointer = c.c_void_p


class Output(c.Structure):
    _fields_ = [("operation", Pointer), ("index", c.c_int)]


library = cache(lambda: c.CDLL(str(LIBRARY)))


def call(name, *arguments, returns=Pointer):
    function = getattr(library(), f"TF_{name}")
    function.restype = returns
    result = function(*arguments)
    return Pointer(result) if returns is Pointer else result


def checked(name, *arguments):
    result = call(name, *arguments, status := call("NewStatus"))
    if code := call("GetCode", status, returns=c.c_int):
        raise RuntimeError(f"{code}: {call('Message', status, returns=c.c_char_p).decode()}")
    return result


def to_tensor(dtype, values):
    array = np.array(values, NUMBERS.get(CODES[dtype], object))
    size = array.size * (STRING_BYTES if array.dtype == object else array.itemsize)
    shape = (c.c_int64 * array.ndim)(*array.shape)
    tensor = call("AllocateTensor", CODES[dtype], shape, array.ndim, c.c_size_t(size))
    data = call("TensorData", tensor)
    if array.dtype != object:
        c.memmove(data, array.tobytes(), size)
        return tensor
    for index, text in enumerate(array.flat):
        call("StringInit", slot := Pointer(data.value + index * STRING_BYTES))
        call("StringCopy", slot, text.encode(), c.c_size_t(len(text.encode())))
    return tensor


def to_values(tensor):
    shape = [
        call("Dim", tensor, axis, returns=c.c_int64)
        for axis in range(call("NumDims", tensor, returns=c.c_int))
    ]
    data, size = call("TensorData", tensor), call("TensorByteSize", tensor, returns=c.c_size_t)
    if (code := call("TensorType", tensor, returns=c.c_int)) in NUMBERS:
        return np.frombuffer(c.string_at(data, size), NUMBERS[code]).reshape(shape).tolist()
    slots = [Pointer(data.value + offset) for offset in range(0, size, STRING_BYTES)]
    texts = [
        c.string_at(
            call("StringGetDataPointer", slot), call("StringGetSize", slot, returns=c.c_size_t)
        ).decode()
        for slot in slots
    ]
    return np.array(texts, object).reshape(shape).tolist()


@cache
def load(folder):
    graph, tags = call("NewGraph"), (c.c_char_p * 1)(b"serve")
    options = call("NewSessionOptions")
    return graph, checked("LoadSessionFromSavedModel", options, None, folder.encode(), tags, 1, graph, None)


def run(folder, feeds, fetches):
    graph, session = load(folder)

    def find(names):
        pairs = [name.split(":") for name in names]
        found = [
            Output(call("GraphOperationByName", graph, name.encode()), int(index)) for name, index in pairs
        ]
        return (Output * len(found))(*found)

    inputs = (Pointer * len(feeds))(*(to_tensor(dtype, values) for _, dtype, values in feeds))
    outputs = (Pointer * len(fetches))()
    fed, fetched = find(name for name, _, _ in feeds), find(fetches.values())
    checked(
        "SessionRun", session, None, fed, inputs, len(feeds), fetched, outputs, len(fetches), None, 0, None
    )
    return {name: to_values(Pointer(tensor)) for name, tensor in zip(fetches, outputs, strict=True)}


def attempt(job):
    try:
        return run(**job)
    except RuntimeError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    replies = [attempt(job) for job in json.loads(Path(sys.argv[1]).read_text())]
    assert not {"tensorflow", "keras", "keras_st"} & sys.modules.keys()
    print(json.dumps(replies))
