"""The embedded server: TF Serving's REST calls for laptops and tests."""

import gc
import logging
import socket
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from keras_st.errors import InputError, check_count, require
from keras_st.files import FilePath

POLL_SECONDS = 1.0
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def serve(folder: FilePath, host: str = "127.0.0.1", port: int = 8501) -> None:
    """Serve each `folder/NAME/VERSION` until interrupted, and pick up new versions while running.

    Args:
        folder: Holds a folder for each model, or is itself one model's folder.
        host: The address to listen on. There is no authentication, so by default only this machine can ask.
        port: The port, or 0 for any free one.
    """
    uvicorn = require("uvicorn", "serve")
    check_count("port", port, least=0, most=65_535)
    root = Path(folder).expanduser().resolve()
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the exported models.")
    if (root / "saved_model.pb").exists():
        raise InputError(f"{folder} is one version of a model. Serve the model's folder, {root.parent}.")
    with _listen(host, port) as listener:
        # This starts TensorFlow without its log, and only once the arguments are known to be good.
        import_module("keras_st.backend")
        from keras_st.serving.app import App
        from keras_st.serving.repository import ModelRepository, log

        if not log.handlers:
            log.addHandler(logging.StreamHandler())
            log.setLevel(logging.INFO)
            log.propagate = False
        # A request is thousands of lists, which would keep the collector walking all of TensorFlow's objects.
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        catalogue, stopped = ModelRepository(root), threading.Event()
        catalogue.poll()

        def watch() -> None:
            while not stopped.wait(POLL_SECONDS):
                catalogue.poll()

        config = uvicorn.Config(
            App(catalogue), lifespan="off", ws="none", proxy_headers=False, log_level="warning"
        )
        address = f"[{host}]" if ":" in host else host
        found = "" if catalogue.models else f" (no model in {root} yet)"
        log.info("Listening on http://%s:%d%s", address, listener.getsockname()[1], found)
        threading.Thread(target=watch, daemon=True).start()
        try:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            stopped.set()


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
