"""Writing a predictor as a SavedModel for TF Serving."""

from pathlib import Path

from keras_st.errors import InputError
from keras_st.files import FilePath, atomic_write
from keras_st.serving.conventions import versions
from keras_st.tasks.predictor import Predictor


def export(predictor: Predictor, path: FilePath) -> Path:
    """Write the next numbered version in `path`, and return its folder.

    Of several workers, only the chief writes; the others return `path`.
    """
    model, base = predictor.model, Path(path).expanduser()
    from keras_st.backend import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(
            "A SavedModel needs KERAS_BACKEND=tensorflow. save() the predictor, and export it there."
        )
    if not predictor.chief:
        return base
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is one version of a model. Export to the model's folder, {base.parent}.")
    from keras_st.serving.saved_model import on_any_device, write_version

    target = base / str(max(versions(base), default=0) + 1)
    with on_any_device(model), atomic_write(target) as draft:
        write_version(predictor, draft)
    return target
