"""The routes, and starting the server."""

import asyncio
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.requests import ClientDisconnect

from mabsa_tf.data.rows import Values
from mabsa_tf.data.writers import encode_json_line
from mabsa_tf.errors import MabsaError
from mabsa_tf.inference.model import Model, load
from mabsa_tf.reporting.pages import render
from mabsa_tf.serving import limits
from mabsa_tf.serving.bodies import read_body
from mabsa_tf.serving.jobs import Job, Scheduler
from mabsa_tf.serving.listeners import is_loopback, open_listeners
from mabsa_tf.serving.pages import render_api_reference, render_form
from mabsa_tf.serving.schemas import ErrorResponse, ExplainResponse, ModelInfo, PredictResponse
from mabsa_tf.serving.served_model import ServedModel
from mabsa_tf.utils.logging import logger

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_PREDICT_PATH, _EXPLAIN_PATH = "/models/{name}/predict", "/models/{name}/explain"
_ERROR_RESPONSES: dict[int | str, Values] = {
    status: {"model": ErrorResponse, "description": text} for status, text in limits.ERROR_DESCRIPTIONS.items()
}


def _make_error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode_json_line({"detail": message}), status, headers, "application/json")


def _add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(MabsaError)
    async def handle_invalid_input(request: Request, error: MabsaError) -> Response:
        return _make_error_response(422, str(error))

    @app.exception_handler(limits.OverloadedError)
    async def handle_overload(request: Request, error: Exception) -> Response:
        return _make_error_response(503, "The server is overloaded; try again shortly.", {"Retry-After": "1"})

    @app.exception_handler(ClientDisconnect)
    async def handle_disconnect(request: Request, error: Exception) -> Response:
        return Response(status_code=499)  # it is never sent

    @app.exception_handler(Exception)
    async def handle_internal_error(request: Request, error: Exception) -> Response:
        return _make_error_response(500, "The server failed on this request; its log has the cause.")


async def _run_request(request: Request, scheduler: Scheduler, handle: Callable[[bytes, Job], bytes]) -> Response:
    work = asyncio.create_task(scheduler.run_job(functools.partial(handle, await read_body(request))))
    disconnect = asyncio.ensure_future(request.receive())  # the only message that can follow the body
    try:
        await asyncio.wait((work, disconnect), return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return Response(work.result(), media_type="application/json")
    finally:
        work.cancel()
        disconnect.cancel()


def _make_openapi_document(app: FastAPI, models: Sequence[ServedModel]) -> Values:
    """FastAPI cannot derive the request bodies, since their schema depends on the model in the path."""
    document = app.openapi()
    by_path: dict[str, Collection[type[BaseModel]]] = {
        _PREDICT_PATH: dict.fromkeys(model.predict_schema for model in models),
        _EXPLAIN_PATH: dict.fromkeys(model.input_schema for model in models),
    }
    references, definitions = models_json_schema(
        [(schema, "validation") for schemas in by_path.values() for schema in schemas],
        ref_template="#/components/schemas/{model}",
    )
    document["components"]["schemas"] |= definitions["$defs"]
    for path, schemas in by_path.items():
        content = {"application/json": {"schema": {"anyOf": [references[one, "validation"] for one in schemas]}}}
        document["paths"][path]["post"]["requestBody"] = {"required": True, "content": content}
    return document


def make_app(models: Mapping[str, Model], hosts: Sequence[str] = _LOOPBACK_NAMES) -> FastAPI:
    """Make the ASGI application.

    Args:
        models: At least one model, by the name in its routes.
        hosts: The Host headers to accept.

    Returns:
        The application.
    """
    app = FastAPI(
        title="mabsa_tf",
        version=version("mabsa-tf"),
        openapi_url=None,  # FastAPI's own documentation pages load scripts from a third party
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # Otherwise a web site could point its own name at this machine, and read the responses.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    _add_error_handlers(app)
    scheduler, by_name = Scheduler(), {name: ServedModel(name, model) for name, model in models.items()}
    served_models = list(by_name.values())
    get_document = functools.cache(lambda: _make_openapi_document(app, served_models))

    def get_model(name: str) -> ServedModel:
        if name not in by_name:
            raise HTTPException(404, f"There is no model {name!r:.100}, only {', '.join(by_name)}.")
        return by_name[name]

    @app.get("/", include_in_schema=False)
    async def get_form() -> Response:
        return HTMLResponse(render_form(served_models))

    @app.get("/form.js", include_in_schema=False)
    async def get_script() -> Response:
        return Response(render("form.js"), media_type="text/javascript")

    @app.get("/docs", include_in_schema=False)
    async def get_api_reference(request: Request) -> Response:
        return HTMLResponse(render_api_reference(served_models, get_document(), str(request.base_url)))

    @app.get("/openapi.json", include_in_schema=False)
    async def get_openapi_document() -> Response:
        return Response(encode_json_line(get_document()), media_type="application/json")

    @app.post(_PREDICT_PATH, response_model=PredictResponse, responses=_ERROR_RESPONSES)
    async def predict(name: str, request: Request) -> Response:
        """Takes a prediction request. Returns results, one for each input and in order, and the engine's name."""
        return await _run_request(request, scheduler, get_model(name).predict)

    @app.post(_EXPLAIN_PATH, response_model=ExplainResponse, responses=_ERROR_RESPONSES)
    async def explain(name: str, request: Request) -> Response:
        """Takes one input record. Returns its result, the attribution to the parts of the input, and both as html."""
        return await _run_request(request, scheduler, get_model(name).explain)

    @app.get("/models")
    async def list_models() -> list[ModelInfo]:
        """Lists each model's name, task, engine, modalities, input fields, and classes or score range."""
        return [model.info for model in served_models]

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        """Returns the status ok. The server listens only once all its models are loaded."""
        return {"status": "ok"}

    return app


def serve(paths: Sequence[Path], engine: str, device: str, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    """Serve each model under its directory's name until interrupted.

    Args:
        paths: The model directories.
        engine: The engine, as for `load`.
        device: The device, as for `load`.
        host: The address to listen on.
        port: The TCP port.
        allowed_hosts: Further Host headers to accept, as behind a proxy.
    """
    names = [path.resolve().name for path in paths]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise MabsaError(f"Two models are named '{repeated[0]}'. Rename one directory.")
    with open_listeners(host, port):
        pass  # a busy port fails before the models load
    models = {name: load(path, engine, device) for name, path in zip(names, paths, strict=True)}
    for model in models.values():
        model.predict("warmup", on_error="keep")  # the first call sets up the graph
    url_host = f"[{host}]" if ":" in host else host
    hosts = [*_LOOPBACK_NAMES, url_host, *allowed_hosts] if is_loopback(host) or allowed_hosts else ["*"]
    config = uvicorn.Config(make_app(models, hosts), log_level="warning", limit_concurrency=limits.MAX_CONNECTIONS)
    with open_listeners(host, port) as listeners, suppress(KeyboardInterrupt):
        if not is_loopback(host):
            logger.warning("The server has no authentication: anyone who can reach this port can use the models.")
        logger.info(f"Serving {', '.join(models)} at http://{url_host}:{port}")
        uvicorn.Server(config).run(listeners)
