"""The models in a folder, each at its newest version that loads."""

import gc
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_st.serving.conventions import FileFingerprint, file_fingerprint, log, versions

if TYPE_CHECKING:
    from keras_st.serving.servable import Servable


@dataclass(frozen=True)
class Model:
    """One model at one moment. A poll replaces it whole, so a request never sees half a swap.

    Attributes:
        servable: The version that answers, if any has loaded.
        stamp: That version's files when it was loaded.
        failures: The files and the error of each newer version, which is tried again once they change.
    """

    servable: "Servable | None" = None
    stamp: FileFingerprint = frozenset()
    failures: dict[int, tuple[FileFingerprint, str]] = field(default_factory=dict)

    def statuses(self) -> dict[int, dict[str, Any]]:
        """TF Serving's status of each known version."""
        states = {version: ("END", "UNKNOWN", error) for version, (_, error) in self.failures.items()}
        if self.servable:
            states[self.servable.version] = ("AVAILABLE", "OK", "")
        return {
            version: {
                "version": str(version),
                "state": state,
                "status": {"error_code": code, "error_message": error},
            }
            for version, (state, code, error) in states.items()
        }

    def refreshed(self, base: Path) -> "Model":
        from keras_st.serving.servable import Servable

        failures = {}
        for version, folder in versions(base).items():
            stamp = file_fingerprint(path for path in folder.rglob("*") if path.is_file())
            if self.servable and stamp and stamp == self.stamp:
                break
            if version in self.failures and self.failures[version][0] == stamp:
                failures[version] = self.failures[version]
            else:
                try:
                    servable = Servable(folder)
                except Exception as error:  # A damaged file can fail anywhere in TensorFlow or protobuf.
                    failures[version] = stamp, str(error).split("\n")[0][:500]
                    log.warning("Cannot load %s: %s", folder, failures[version][1])
                else:
                    log.info("Serving %s version %d", base.name, version)
                    return Model(servable, stamp, failures)
            if self.servable and version == self.servable.version:
                break
        return Model(self.servable, self.stamp, failures)


class ModelRepository:
    """Names come from the folder's listing and are only ever looked up, so none can reach outside it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.models: dict[str, Model] = {}
        self._watched: weakref.WeakSet[Servable] = weakref.WeakSet()
        self._retired = threading.Event()

    def poll(self) -> None:
        # A file that goes while it is listed is being moved or deleted; the next poll sees which.
        with suppress(OSError):
            self._refresh()

    def _refresh(self) -> None:
        is_one_model = any(
            (version / "saved_model.pb").exists() for version in versions(self.folder).values()
        )
        candidates = [self.folder] if is_one_model else sorted(self.folder.glob("[!.]*"))
        bases = {base.name: base for base in candidates if versions(base)}
        self.models = {name: model for name, model in self.models.items() if name in bases}
        for name, base in bases.items():
            self.models[name] = self.models.get(name, Model()).refreshed(base)
        serving = {model.servable for model in self.models.values() if model.servable}
        for servable in serving - set(self._watched):
            self._watched.add(servable)
            weakref.finalize(servable, self._retired.set)
        if self._retired.is_set():
            # A retired version's last request is done, but its graph is full of cycles.
            self._retired.clear()
            gc.collect()
