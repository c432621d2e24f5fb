"""Serves `/mcp`. The SDK is large, so it is imported on the first request."""

import asyncio
from contextvars import Context, ContextVar
from functools import cache
from importlib import import_module
from typing import Any

from accounts.scope import Actor
from openclaw_site import callers, thread_pool

current_actor: ContextVar[Actor] = ContextVar("caller")


@cache
def _start_session_manager() -> tuple[asyncio.Future[Any], asyncio.Task[None]]:
    manager_future = asyncio.get_running_loop().create_future()

    async def run_manager() -> None:
        tools = await asyncio.to_thread(import_module, "openclaw_site.mcp_api.tools")
        async with (manager := tools.create_session_manager()).run():
            manager_future.set_result(manager)
            await asyncio.Event().wait()

    # An empty context prevents the task from retaining the first request's actor.
    task = asyncio.create_task(run_manager(), context=Context())
    task.add_done_callback(lambda _: manager_future.cancel())
    return manager_future, task


async def handle_request(scope: Any, receive: Any, send: Any) -> None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    token = current_actor.set(await thread_pool.run_in_thread(lambda: callers.authenticate_request(headers)))
    try:
        await (await asyncio.shield(_start_session_manager()[0])).handle_request(scope, receive, send)
    finally:
        current_actor.reset(token)
