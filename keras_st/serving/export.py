"""Writing a predictor as a SavedModel for TF Serving."""

from pathlib import Path
from typing import Any

from keras_st import zoo
from keras_st.backend import keras
from keras_st.files import FilePath, atomic_write
from keras_st.serving.endpoint import Endpoint
from keras_st.tasks.predictor import Predictor


def export(predictor: Predictor, path: FilePath) -> Path:
    """Write the next numbered version in `path`, and return its folder."""
    import tensorflow as tf

    archive = keras.export.ExportArchive()
    archive.track(predictor.model)
    for name, endpoint in zoo.resolve(predictor.signatures)(predictor).items():
        for resource in endpoint.resources:
            archive.track(resource)
        specs = {key: tf.TensorSpec(spec.shape, spec.dtype, key) for key, spec in endpoint.inputs.items()}
        archive.add_endpoint(name, _checked(endpoint), [specs])
    description = predictor.describe()
    archive.add_endpoint("describe", lambda: {"json": tf.constant([description])}, [])
    versions = [int(folder.name) for folder in Path(path).glob("*") if folder.name.isdecimal()]
    target = Path(path, str(max(versions, default=0) + 1))
    with atomic_write(target) as draft:
        archive.write_out(str(draft), verbose=False)
    return target


def _checked(endpoint: Endpoint) -> Any:
    from keras_st.serving.checks import conforming

    return lambda request: endpoint.function(conforming(request, endpoint.inputs))
