"""The ASGI application.

Django's own ASGI handler spools large bodies to unencrypted temporary files, and switches thread for every
middleware. Here a body is read in memory up to its size limit, the middleware and the view run in one call on a
pooled thread, and only code that awaits a model runs on the event loop.
"""

import asyncio
import io
import secrets
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from a2wsgi import WSGIMiddleware
from django.apps import apps
from django.conf import settings
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from whitenoise import WhiteNoise

from accounts.error_codes import ErrorCode
from accounts.errors import TooLarge
from memory import blobs
from openclaw_site import failures, logs, metrics, thread_pool, uploads
from openclaw_site.api import problems
from openclaw_site.mcp_api import transport as mcp_api
from openclaw_site.openai_api import errors
from openclaw_site.thread_pool import DeferredResponse


def _respond_not_found(environ: Any, start_response: Any) -> list[bytes]:
    start_response("404 Not Found", [])
    return []


def _create_static_app() -> Any:
    files = WhiteNoise(_respond_not_found)
    for directory in (Path(app.path) / "static" for app in apps.get_app_configs()):
        if directory.is_dir():
            files.add_files(directory, prefix=settings.STATIC_URL)
    return WSGIMiddleware(files, workers=2)


_static_app = _create_static_app()


def _get_content_length(scope: Any) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))


def _open_body_stream(scope: Any, receive: Any) -> tuple[IO[bytes], int]:
    limit = uploads.MAX_BYTES_BY_PATH[scope["path"]]
    # The extra 2 MiB allows for the form's other fields.
    if _get_content_length(scope) > limit + 2**21:
        raise blobs.create_too_large_error(limit)
    return io.BufferedReader(uploads.RequestBodyStream(receive)), _get_content_length(scope) or limit


async def _read_body(scope: Any, receive: Any) -> tuple[IO[bytes], int]:
    size, body, has_more = _get_content_length(scope), io.BytesIO(), True
    while has_more and size <= settings.MAX_REQUEST_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise RequestAborted
        body.write(message.get("body", b""))
        has_more, size = message.get("more_body", False), body.tell()
    if size > settings.MAX_REQUEST_BYTES:
        raise TooLarge(ErrorCode.REQUEST_TOO_LARGE, limit=settings.MAX_REQUEST_BYTES // 2**20)
    body.seek(0)
    return body, size


class _Application(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["path"].startswith(settings.STATIC_URL):
            await _static_app(scope, receive, send)
            return
        start_time, request_id = time.perf_counter(), secrets.token_hex(8)
        logs.request_id.set(request_id)

        async def send_with_metrics(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
                metrics.record_request(
                    scope.get("route", "(no route)"), message["status"], time.perf_counter() - start_time
                )
            await send(message)

        try:
            if scope["path"] in ("/mcp", "/mcp/"):
                scope["route"] = "mcp"
                await mcp_api.handle_request(scope, receive, send_with_metrics)
                return
            response = await self._run_view(scope, receive)
        except RequestAborted:
            return
        except Exception as error:
            if (failure := failures.convert_exception(error)) is None:
                raise
            response = (
                errors.build_error_response if scope["path"].startswith("/v1/") else problems.build_problem_response
            )(failure)
        if response.streaming or isinstance(response, DeferredResponse):
            await self._send_until_disconnect(response, receive, send_with_metrics)
        else:
            await self.send_response(response, send_with_metrics)

    async def _run_view(self, scope: Any, receive: Any) -> Any:
        is_upload = scope["method"] == "POST" and scope["path"] in uploads.MAX_BYTES_BY_PATH
        handle_request = partial(
            self._handle_request,
            scope,
            *(_open_body_stream(scope, receive) if is_upload else await _read_body(scope, receive)),
        )
        return await thread_pool.run_in_thread(
            handle_request, is_upload=is_upload, needs_database=scope["path"] != "/healthz"
        )

    def _handle_request(self, scope: Any, body: Any, size: int) -> Any:
        request, error_response = self.create_request(scope, body)
        if request is None:
            return error_response
        # A chunked request has no Content-Length header, and DRF would treat its body as empty.
        request.META["CONTENT_LENGTH"] = str(size)
        response = self.get_response(request)
        if request.resolver_match:
            scope["route"] = request.resolver_match.route
        return response

    async def _send_until_disconnect(self, response: Any, receive: Any, send: Any) -> None:
        async def send_final_response() -> None:
            async with (
                response.open_response()
                if isinstance(response, DeferredResponse)
                else nullcontext(response) as final_response
            ):
                for name, value in response.items():
                    if name != "Content-Length":
                        final_response.setdefault(name, value)
                await self.send_response(final_response, send)

        send_task, disconnect_task = asyncio.create_task(send_final_response()), asyncio.create_task(receive())
        try:
            await asyncio.wait([send_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            disconnect_task.cancel()
            send_task.cancel()
            await asyncio.wait([send_task])
        if not send_task.cancelled():
            send_task.result()


application = _Application()
