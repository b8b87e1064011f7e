"""TF Serving's REST API, as an ASGI application."""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from keras_st.serving.protocol import HTTPError, encode
from keras_st.serving.repository import Model, ModelRepository, log
from keras_st.serving.servable import Servable

MAX_BODY_BYTES = 64 * 2**20

ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>\w+))?"
    r"(?P<action>|/metadata|:predict|:classify|:regress)"
)


class App:
    """Predictions run on a thread a core, so that a slow one holds up neither others nor the status."""

    def __init__(self, catalogue: ModelRepository) -> None:
        self.catalogue = catalogue
        self.threads = ThreadPoolExecutor(os.cpu_count())

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        try:
            status, body = 200, await self._answer(scope, receive)
        except HTTPError as refusal:
            status, body = refusal.status, encode({"error": str(refusal)})
        except Exception as error:
            log.exception("Failed to answer %r", scope["path"])
            status, body = 500, encode({"error": f"Internal error: {type(error).__name__}"})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: dict[str, Any], receive: Any) -> bytes:
        method, path = scope["method"], scope["path"]
        route = ROUTE.fullmatch(path)
        if not path.startswith("/v1/"):
            raise HTTPError("Not found. Models are under /v1/models/NAME.", 404)
        if method == "GET" and path.rstrip("/") == "/v1/models":
            raise HTTPError("Missing model name in request.")
        if not route or method != ("POST" if route["action"].startswith(":") else "GET"):
            raise HTTPError(f"Malformed request: {method} {path}")
        name, action = route["name"], route["action"]
        version = int(route["version"]) if route["version"] else None
        if not action:
            return self._status(name, version)
        if route["label"]:
            raise HTTPError(f"Unrecognized servable version label: {route['label']}")
        servable = self._servable(name, version)
        if action == "/metadata":
            spec = {"name": name, "signature_name": "", "version": str(servable.version)}
            return encode(
                {"model_spec": spec, "metadata": {"signature_def": {"signature_def": servable.metadata}}}
            )
        if action != ":predict":
            raise HTTPError(f"This server does not answer {action}. Use :predict.", 501)
        body = await _read(scope, receive)
        return await asyncio.get_running_loop().run_in_executor(self.threads, servable.predict, body)

    def _status(self, name: str, version: int | None) -> bytes:
        known = self.catalogue.models.get(name, Model()).statuses()
        if not (statuses := [status for number, status in known.items() if version in (None, number)]):
            which = "any versions" if version is None else f"version {version}"
            raise HTTPError(f"Could not find {which} of model {name}", 404)
        return encode({"model_version_status": statuses})

    def _servable(self, name: str, version: int | None) -> Servable:
        servable = self.catalogue.models.get(name, Model()).servable
        if not servable or version not in (None, servable.version):
            wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
            raise HTTPError(f"Servable not found for request: {wanted}", 404)
        return servable


async def _read(scope: dict[str, Any], receive: Any) -> bytes:
    """The body. One that declares itself too long is not read, and a chunked one only up to the limit."""
    declared, size = int(dict(scope["headers"]).get(b"content-length", 0)), 0
    chunks: list[dict[str, Any]] = []
    while max(declared, size) <= MAX_BODY_BYTES:
        if chunks and not chunks[-1].get("more_body"):
            return b"".join(chunk.get("body", b"") for chunk in chunks)
        chunks.append(await receive())
        size += len(chunks[-1].get("body", b""))
    raise HTTPError(
        f"The request is over the limit of {MAX_BODY_BYTES // 2**20} MiB. Send smaller batches.", 413
    )
