"""The server's routes."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Histogram, generate_latest
from pydantic.json_schema import models_json_schema

from keras_st import __version__
from keras_st.errors import InputError, collected_notes, some
from keras_st.serving import access, tf_serving_api
from keras_st.serving.conventions import log
from keras_st.serving.live import LivePredictor, Snapshot, data_until
from keras_st.serving.protocol import HTTPError, encode
from keras_st.serving.questions import QUESTIONS
from keras_st.serving.repository import ModelRepository

MAX_BODY_BYTES = 64 * 2**20
MAX_QUESTION_BYTES = 16 * 2**20
KEPT_ANSWERS = 8
JSON = "application/json"

Handler = Callable[[Request], Awaitable[Response]]


class App:
    """Predictions run on a thread a core, so that a slow one holds up neither others nor the status."""

    def __init__(
        self, repositories: list[ModelRepository], predictors: dict[str, LivePredictor], token: str | None
    ) -> None:
        self.repositories, self.predictors, self.token = repositories, predictors, token
        self.threads = ThreadPoolExecutor(os.cpu_count())
        self.registry = CollectorRegistry()
        self.seconds = Histogram(
            "keras_st_request_seconds", "Time to answer", ["route", "status"], registry=self.registry
        )
        stale = Gauge(
            "keras_st_reload_failed", "1 while a file cannot be read", ["model"], registry=self.registry
        )
        for name, live in predictors.items():
            stale.labels(name).set_function(lambda live=live: bool(live.errors))  # type: ignore[misc]

        self.api = api = FastAPI(title="keras_st", version=__version__, redoc_url=None)
        api.post("/v1/models/{name}:ask", openapi_extra=_ask_schema())(self._guarded(self.ask))
        api.get("/health")(self._guarded(self.health, needs_token=False))
        api.get("/metrics")(self._guarded(self.metrics))
        api.get("/", response_class=HTMLResponse)(self._guarded(self.map))
        api.add_route("/{path:path}", self._guarded(self.tf_serving), ["GET", "POST", "PUT", "DELETE"])
        api.openapi().setdefault("components", {})["schemas"] = _question_schemas()[1]["$defs"]

    async def ask(self, request: Request) -> Response:
        """`predict`'s arguments in; its `rows` out, with `data_until` and any `notes` about the data."""
        snapshot = self._snapshot(request.path_params["name"])
        body = await _read(request, MAX_QUESTION_BYTES)

        def answer() -> bytes:
            question = snapshot.parse(body)
            if (
                question.is_personal()
                and question.data is None
                and snapshot.data is not None
                and not self.token
            ):
                access.check_local(request)
            return snapshot.answer(question)

        # Many callers ask for the same forecast. Other tasks' answers depend on the clock or the caller.
        shared = snapshot.predictor.card.task == "demand" and snapshot.data is not None and len(body) < 2**12
        return Response(
            await (self._once(snapshot, body, answer) if shared else self._run(answer)), 200, None, JSON
        )

    async def health(self, request: Request) -> Response:
        """What is being served. It needs no token, and without the server's it gives the status alone."""
        try:
            access.check_token(request, self.token)
        except HTTPError:
            return Response(encode({"status": "ok"}), media_type=JSON)
        models: dict[str, Any] = {
            name: {"version": model.servable and model.servable.version}
            for name, model in self._exports().items()
        }
        for name, live in self.predictors.items():
            held = {"version": live.snapshot.version, "data_until": data_until(live.snapshot.data)}
            models[name] = held | {"reload_failed": bool(live.errors)}
        return Response(encode({"status": "ok", "models": models}), media_type=JSON)

    async def metrics(self, request: Request) -> Response:
        """Counts and latencies of requests, for Prometheus."""
        return Response(generate_latest(self.registry), media_type=CONTENT_TYPE_LATEST)

    async def map(self, request: Request) -> Response:
        """The next day of the first demand model that holds data, or of `?model=NAME`."""
        names = [
            name
            for name, live in self.predictors.items()
            if live.snapshot.predictor.card.task == "demand" and live.source is not None
        ]
        if not names:
            return RedirectResponse("docs")
        if (name := request.query_params.get("model", names[0])) not in names:
            raise HTTPError(f"There is no map of {name}. Choose from: {some(names)}.", 404)
        snapshot = self._snapshot(name)
        return HTMLResponse(await self._once(snapshot, "map", lambda: _page(snapshot)))

    async def tf_serving(self, request: Request) -> Response:
        if not (path := request.scope["path"]).startswith("/v1/"):
            raise HTTPError("Not found. Models are under /v1/models/NAME.", 404)
        exports, found = self._exports(), tf_serving_api.ROUTE.fullmatch(path)
        if found and (name := found["name"]) in self.predictors and name not in exports:
            raise HTTPError(f"{name} is a .kst file. POST to /v1/models/{name}:ask, or see /health.", 404)
        reply = tf_serving_api.route(exports, request.method, path)
        if callable(reply):
            reply = await self._run(reply, await _read(request, MAX_BODY_BYTES))
        return Response(reply, media_type=JSON)

    def _guarded(self, handler: Handler, needs_token: bool = True) -> Handler:
        """`handler`, behind the token, timed, and with its failures in TF Serving's form."""

        async def guarded(request: Request) -> Response:
            start = time.perf_counter()
            try:
                access.check_token(request, self.token if needs_token else None)
                response = await handler(request)
            except (HTTPError, InputError) as refusal:
                response = Response(
                    encode({"error": str(refusal)}), getattr(refusal, "status", 400), None, JSON
                )
            except Exception as error:
                log.exception("Failed to answer %r", request.scope["path"])
                response = Response(
                    encode({"error": f"Internal error: {type(error).__name__}"}), 500, None, JSON
                )
            self.seconds.labels(handler.__name__, response.status_code).observe(time.perf_counter() - start)
            return response

        guarded.__name__, guarded.__doc__ = handler.__name__, handler.__doc__
        return guarded

    def _exports(self) -> dict[str, Any]:
        return {name: model for each in self.repositories for name, model in each.models.items()}

    def _snapshot(self, name: str) -> Snapshot:
        if name not in self.predictors:
            served = some(self.predictors) or "none"
            raise HTTPError(
                f"{name} is not served from a .kst file, as :ask needs. These are: {served}.", 404
            )
        return self.predictors[name].snapshot

    def _run(self, work: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
        return asyncio.get_running_loop().run_in_executor(self.threads, work, *arguments)

    async def _once(self, snapshot: Snapshot, key: bytes | str, work: Callable[[], Any]) -> Any:
        """`work`'s result, which callers of the same `key` share for as long as the snapshot is served."""
        answers = snapshot.answers
        answers[key] = pending = answers.pop(key, None) or self._run(work)
        if len(answers) > KEPT_ANSWERS:
            del answers[next(iter(answers))]
        try:
            return await asyncio.shield(pending)
        except Exception:
            answers.pop(key, None)
            raise


def _page(snapshot: Snapshot) -> str:
    from keras_st.plots.forecast import forecast_html

    predictor, demand = snapshot.predictor, snapshot.data
    with collected_notes():
        level = 90 if predictor.card.calibration or predictor.schema.window.direct else None
        return forecast_html(predictor.predict(demand, demand.layout.steps_per_day, level=level), demand)


async def _read(request: Request, limit: int) -> bytes:
    """The body. One that declares itself too long is not read, and a chunked one only up to the limit."""
    body, fits = bytearray(), int(request.headers.get("content-length", 0)) <= limit
    if fits:
        async for chunk in request.stream():
            body += chunk
            if not (fits := len(body) <= limit):
                break
    if not fits:
        raise HTTPError(f"The request is over the limit of {limit // 2**20} MiB. Send smaller batches.", 413)
    return bytes(body)


def _question_schemas() -> tuple[dict[Any, Any], dict[str, Any]]:
    kinds = [(kind, "validation") for kind in QUESTIONS.values()]
    return models_json_schema(kinds, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]


def _ask_schema() -> dict[str, Any]:
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    content = {"schema": {"anyOf": list(_question_schemas()[0].values())}, "example": {"horizon": "24h"}}
    return {"parameters": [name], "requestBody": {"content": {JSON: content}}}
