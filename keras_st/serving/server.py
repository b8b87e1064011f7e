"""The server: `predict` over REST for `.kst` files, and TF Serving's calls for exports."""

import gc
import logging
import os
import socket
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from keras_st.errors import InputError, check_choice, check_count, require
from keras_st.files import FilePath
from keras_st.serving.conventions import log

POLL_SECONDS = 1.0
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def serve(
    folder: FilePath | Sequence[FilePath],
    host: str = "127.0.0.1",
    port: int = 8501,
    *,
    data: Any = None,
    token: str | None = None,
    **reading: Any,
) -> None:
    """Serve until interrupted, and pick up new versions and new data while running.

    Args:
        folder: One or more `.kst` files, folders that hold a folder for each export, or exports' folders.
        host: The address to listen on. By default only this machine can ask.
        port: The port, or 0 for any free one.
        data: The history or traffic for the `.kst` files, as a path, a glob or a list; or those by
            the name of each model.
        token: What callers must send as a bearer token; by default, `KERAS_ST_TOKEN` if it is set.
        reading: Further arguments of the data's reader.
    """
    uvicorn = require("uvicorn", "serve")
    check_count("port", port, least=0, most=65_535)
    files, folders = _models([folder] if isinstance(folder, str | os.PathLike) else folder)
    sources = data if isinstance(data, Mapping) else {file.stem: data for file in files if data is not None}
    for name in sources:
        check_choice("model for data", name, [file.stem for file in files])
    if (data is not None and not files) or (reading and data is None):
        raise InputError("Data is for .kst files, and a reader's options are for data. Give those too.")
    token = token or os.environ.get("KERAS_ST_TOKEN")
    with _listen(host, port) as listener:
        if folders:
            # This starts TensorFlow without its log, and only once the arguments are known to be good.
            import_module("keras_st.backend")
        app = require("keras_st.serving.app", "serve")
        from keras_st.serving.access import NEEDS_TOKEN, is_loopback
        from keras_st.serving.live import LivePredictor
        from keras_st.serving.repository import ModelRepository

        if not log.handlers:
            log.addHandler(logging.StreamHandler())
            log.setLevel(logging.INFO)
            log.propagate = False
        predictors = {file.stem: LivePredictor(file, sources.get(file.stem), reading) for file in files}
        personal = any(predictors[name].snapshot.predictor.card.task == "next_place" for name in sources)
        if personal and not (token or is_loopback(listener.getsockname()[0])):
            raise InputError(NEEDS_TOKEN)
        # A request is thousands of lists, which would keep the collector walking all of TensorFlow's objects.
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        repositories, stopped = [ModelRepository(each) for each in folders], threading.Event()
        for repository in repositories:
            repository.poll()

        def watch(followed: Any) -> None:
            while not stopped.wait(POLL_SECONDS):
                followed.poll()

        routes = app.App(repositories, predictors, token).api
        config = uvicorn.Config(routes, lifespan="off", ws="none", proxy_headers=False, log_level="warning")
        address = f"[{host}]" if ":" in host else host
        empty = "".join(f" (no model in {each.folder} yet)" for each in repositories if not each.models)
        log.info("Listening on http://%s:%d%s", address, listener.getsockname()[1], empty)
        for followed in (*repositories, *predictors.values()):
            threading.Thread(target=watch, args=(followed,), daemon=True).start()
        try:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            stopped.set()


def _models(paths: Sequence[FilePath]) -> tuple[list[Path], list[Path]]:
    """The files and the folders among `paths`. A link to a file stays one, since it may be repointed."""
    files, folders = list[Path](), list[Path]()
    for given in paths:
        path = Path(given).expanduser().absolute()
        if path.is_file():
            if any(path.stem == other.stem for other in files):
                raise InputError(f"Two files would be served as {path.stem!r}. Rename one.")
            files.append(path)
        elif not path.is_dir():
            raise InputError(f"{given} is not a folder or a .kst file. Give one that exists.")
        elif (path / "saved_model.pb").exists():
            raise InputError(f"{given} is one version of a model. Serve the model's folder, {path.parent}.")
        else:
            folders.append(path.resolve())
    return files, folders


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another host or port."
        ) from error
    # A reply is two writes, and the second must not wait for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
