"""Keras, started without the start-up log of TensorFlow."""

import gc
import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# The oneDNN notice is written from C++ before the log level applies, so only the descriptor can mute it.
_stderr = os.dup(2)
# The import makes a million objects and no garbage. Searching them as they come is a fifth of its time.
_collecting = gc.isenabled()
gc.disable()
try:
    with Path(os.devnull).open("w") as _nowhere:
        os.dup2(_nowhere.fileno(), 2)
    import keras
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    if _collecting:
        gc.enable()

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    # In a notebook, TensorFlow would report every file that an export writes.
    tf.get_logger().setLevel("WARNING")

__all__ = ["keras"]
