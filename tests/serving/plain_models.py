"""SavedModels that keras_st did not make."""

import tensorflow as tf


def half_plus(folder, offset=2.0):
    """TF Serving's own test model, x / 2 + offset, with further signatures for the other types."""
    module = tf.Module()
    module.offset = tf.Variable(offset)

    def signature(function, **specs):
        return tf.function(function, autograph=False).get_concrete_function(
            **{name: tf.TensorSpec(*spec) for name, spec in specs.items()}
        )

    signatures = {
        "serving_default": signature(lambda x: {"y": x / 2 + module.offset}, x=([None, 1], tf.float32)),
        "mixed": signature(
            lambda n, on, text: {"next": n + 1, "off": ~on, "text": text, "raw_bytes": text},
            n=([None], tf.int64),
            on=([None], tf.bool),
            text=([None], tf.string),
        ),
        "total": signature(lambda x: {"sum": tf.reduce_sum(x)}, x=([None], tf.float32)),
    }
    tf.saved_model.save(module, str(folder), signatures)
    return folder
