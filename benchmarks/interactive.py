"""Latency-sensitive operations, through each interface that offers them."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import quote, urlencode

from benchmarks.product import Product

_LOGIN_SCRIPT = """
from django.test import Client
from accounts import users
(client := Client()).force_login(users.get_user_by_name({name!r}))
print(client.cookies["sessionid"].value)
"""
_CSRF_TOKEN = "c" * 32
_MCP_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
# Calling one prepares an operation, and returns the part that is timed.
Operation = Callable[[], Callable[[], object]]


class InteractiveClient:
    """One user, with a token and a signed-in browser."""

    def __init__(self, site: Product, name: str, questions: Iterator[str], session: str) -> None:
        [self.api] = site.get_or_create_users([name], staff=True)
        cookie = site.run_in_django_shell(_LOGIN_SCRIPT.format(name=name)).strip()
        self._browser = {"Cookie": f"sessionid={cookie}; csrftoken={_CSRF_TOKEN}", "X-CSRFToken": _CSRF_TOKEN}
        self.questions, self.session, self.counter = questions, session, count()
        self._history: list[dict[str, str]] = []

    def send_request(self, method: str, path: str, **body: Any) -> bytes:
        return self.api.open(method, path, body).read()

    def request_page(self, path: str, **form: str) -> bytes:
        headers = self._browser | {"Content-Type": "application/x-www-form-urlencoded", "HX-Request": "true"}
        if form:
            return self.api.request("POST", path, urlencode(form).encode(), headers).read()
        return self.api.request("GET", path, None, self._browser).read()

    def call_mcp_tool(self, name: str, **arguments: Any) -> Any:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        result = json.load(self.api.request("POST", "/mcp", json.dumps(call).encode(), self.api.headers | _MCP_HEADERS))
        return result["result"]["structuredContent"]

    def prepare_openai_turn(self) -> Callable[[], object]:
        """Prepares a `/v1` request that, like a chat app, resends the whole history without a session name."""
        if not self._history:
            stored = self.api.get(f"/sessions/{quote(self.session)}/messages?limit=1000")
            pages = [stored, *([self.api.get(stored["next"].partition("/api/v1")[2])] if stored["next"] else [])]
            self._history = [{"role": m["role"], "content": m["content"]} for page in pages for m in page["results"]]
        self._history.append({"role": "user", "content": next(self.questions)})
        body = json.dumps({"model": "openclaw-memory", "messages": self._history, "stream": True}).encode()
        self._history.append({"role": "assistant", "content": "Okay."})
        return lambda: self.api.request("POST", "/v1/chat/completions", body, self.api.headers).read()

    def send_marker_message(self) -> str:
        """Sends a message with a unique marker, and returns the marker for use as a forget query."""
        marker = f"zq{next(self.counter)}{id(self) % 9973}x"
        text = f"The spare key is under {marker}." if len(marker) % 2 else f"备用钥匙放在{marker}下面。"
        self.api.post("/messages", session=f"planted-{marker}", messages=[{"role": "user", "content": text}])
        self.api.wait_for_jobs()
        return marker

    def build_fact_body(self, predicate: str = "") -> dict[str, str]:
        number = next(self.counter)
        return {"subject": "user", "predicate": predicate or f"locker_{number}", "object": f"shelf {number}"}

    def create_fact(self, predicate: str = "") -> str:
        return self.api.post("/facts", **self.build_fact_body(predicate))["id"]

    def create_chunk(self) -> str:
        return self.api.post("/recall", query=self.send_marker_message(), kinds=["chunk"])["results"][0]["id"]

    def create_forget_preview(self) -> str:
        return self.api.post("/forget", query=self.send_marker_message())["id"]


def build_operations(client: InteractiveClient) -> dict[str, Operation]:
    def get_next_question() -> str:
        return next(client.questions)

    def create_get_operation(path: str) -> Operation:
        return lambda: partial(client.send_request, "GET", path)

    def create_page_operation(path: str) -> Operation:
        return lambda: partial(client.request_page, path)

    def create_messages(count: int) -> list[dict[str, str]]:
        return [{"role": "user", "content": get_next_question()} for _ in range(count)]

    post, session = partial(client.send_request, "POST"), client.session
    operations_by_name: dict[str, Operation] = {
        "REST recall": lambda: partial(post, "/recall", query=get_next_question()),
        "REST recall, naming a time": lambda: partial(post, "/recall", query=f"{get_next_question()} 2023年5月"),
        "REST context": lambda: partial(post, "/context", session=session, message=get_next_question()),
        "REST add a message": lambda: partial(post, "/messages", session=session, messages=create_messages(1)),
        "REST chat": lambda: partial(post, "/chat", session=session, message=get_next_question(), stream=True),
        "REST me": create_get_operation("/me"),
        "REST list sessions": create_get_operation("/sessions"),
        "REST a session": create_get_operation(f"/sessions/{quote(session)}"),
        "REST list messages": create_get_operation(f"/sessions/{quote(session)}/messages"),
        "REST list facts": create_get_operation("/facts"),
        "REST list facts as of a date": create_get_operation("/facts?as_of=2024-01-01"),
        "REST list chunks": create_get_operation("/chunks"),
        "REST list the archive": create_get_operation("/chunks?archived=true"),
        "REST add a fact": lambda: partial(post, "/facts", **client.build_fact_body()),
        "REST correct a fact": lambda: partial(
            client.send_request, "PATCH", f"/facts/{client.create_fact()}", object="the attic"
        ),
        "REST fact history": lambda: partial(
            client.send_request, "GET", f"/facts/{client.create_fact('city')}/versions"
        ),
        "REST correct a chunk": lambda: partial(
            client.send_request, "PATCH", f"/chunks/{client.create_chunk()}", text=get_next_question()
        ),
        "REST attach a note": lambda: partial(
            client.api.upload, "/attachments", "note.txt", get_next_question().encode()
        ),
        "REST forget, preview": lambda: partial(post, "/forget", query=client.send_marker_message()),
        "REST forget, confirm": lambda: partial(post, f"/forget/{client.create_forget_preview()}/confirm"),
        "REST erase a fact": lambda: partial(client.send_request, "DELETE", f"/facts/{client.create_fact()}"),
        "REST erase a chunk": lambda: partial(client.send_request, "DELETE", f"/chunks/{client.create_chunk()}"),
        "REST erase a session": lambda: partial(
            client.send_request, "DELETE", f"/sessions/planted-{client.send_marker_message()}"
        ),
        "/v1 chat": client.prepare_openai_turn,
        "MCP recall": lambda: partial(client.call_mcp_tool, "recall", query=get_next_question()),
        "MCP remember": lambda: partial(client.call_mcp_tool, "remember", text=get_next_question()),
        "MCP list facts": lambda: partial(client.call_mcp_tool, "list_facts"),
        "MCP forget, preview": lambda: partial(client.call_mcp_tool, "forget", query=client.send_marker_message()),
        "MCP forget, confirm": lambda: partial(
            client.call_mcp_tool, "forget", preview_id=client.create_forget_preview()
        ),
        "Page, open a chat": create_page_operation(f"/?{urlencode({'session': session})}"),
        "Page, send a message": lambda: partial(client.request_page, "/", session=session, message=get_next_question()),
        "Page, search": lambda: partial(client.request_page, "/search", query=get_next_question()),
        "Page, one fact": lambda: partial(client.request_page, f"/facts/{client.create_fact('city')}"),
        "Page, forget, preview": lambda: partial(client.request_page, "/forget", query=client.send_marker_message()),
    }
    pages = "facts history passages archive files spaces settings activity imports".split()
    admin = "accounts/user/ accounts/membership/ memory/job/ memory/flag/ usage/".split()
    operations_by_name |= {f"Page, {name}": create_page_operation(f"/{name}") for name in pages}
    return operations_by_name | {
        f"Admin, {path.split('/')[-2]}": create_page_operation(f"/admin/{path}") for path in admin
    }
