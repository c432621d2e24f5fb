"""The thread pools that run views, and responses that await a model without occupying a thread."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager

from django.db import connection
from django.http import HttpResponse, HttpResponseBase

from accounts.error_codes import ErrorCode
from accounts.errors import Unavailable
from openclaw_site import outage

# Smaller than the database connection pool, so that a request with a thread never waits for a connection.
_request_executor = ThreadPoolExecutor(10, thread_name_prefix="request")
# An upload occupies a thread for the whole transfer, but not a database connection.
_upload_executor = ThreadPoolExecutor(16, thread_name_prefix="upload")
# A request that exceeds either limit is rejected, so that the queue stays bounded under overload.
_MAX_PENDING_CALLS, _QUEUE_TIMEOUT_SECONDS = 1000, 10
_pending_call_count = 0


class DeferredResponse(HttpResponse):
    """Placeholder for the response that `open_response` yields on the event loop. The context exits after sending."""

    def __init__(self, open_response: Callable[[], AbstractAsyncContextManager[HttpResponseBase]]) -> None:
        super().__init__()
        self.open_response = open_response


async def run_in_thread[Result](
    function: Callable[[], Result], *, is_upload: bool = False, needs_database: bool = True
) -> Result:
    global _pending_call_count
    if _pending_call_count >= _MAX_PENDING_CALLS:
        raise Unavailable(ErrorCode.SERVER_OVERLOADED)
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _QUEUE_TIMEOUT_SECONDS

    def call_function() -> Result:
        if loop.time() > deadline:
            raise Unavailable(ErrorCode.SERVER_OVERLOADED)
        if needs_database:
            outage.require_database_available()
        try:
            return function()
        finally:
            connection.close()

    _pending_call_count += 1
    try:
        return await loop.run_in_executor(
            _upload_executor if is_upload else _request_executor, contextvars.copy_context().run, call_function
        )
    finally:
        _pending_call_count -= 1
