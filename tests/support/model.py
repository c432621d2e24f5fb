import json
import threading
from dataclasses import dataclass, field

from memory.summaries.summary import HEADINGS
from tests.support.servers import LoopbackServer


@dataclass
class ErrorResponse:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)


@dataclass
class RawResponse:
    body: bytes
    media_type: str


@dataclass
class TruncatedResponse:
    text: str


class ScriptedModel(LoopbackServer):
    """A mock chat model server. `scripts` maps each request kind to a response, or to a function of the request."""

    def __init__(self):
        super().__init__()
        self.scripts = {"reply": "Noted.", "facts": {"facts": []}, "notes": {heading: [] for heading in HEADINGS}}
        self.headers, self.paths = [], []
        # While cleared, a streamed response blocks after its first chunk, and other completions before they start.
        self.unblocked = threading.Event()
        self.unblocked.set()

    def get_requests(self, kind):
        return [request for request in self.requests if self._get_request_kind(request) == kind]

    def _get_request_kind(self, request):
        if request.get("stream"):
            return "reply"
        instructions = request["messages"][0]["content"]
        if "JSON" not in str(instructions):
            return "reply"
        return next((kind for kind in self.scripts if f'"{kind}"' in instructions), "notes")

    def answer(self, handler):
        if handler.path.startswith("/api/"):
            return handler.send_json(self.scripts[handler.path](handler.body))
        self.paths.append(handler.path)
        self.requests.append(handler.body)
        self.headers.append(handler.headers)
        kind = self._get_request_kind(handler.body)
        script = self.scripts[kind]
        response = script(handler.body) if callable(script) else script
        if isinstance(response, ErrorResponse):
            return handler.send_json({"error": {"message": response.message}}, response.status, response.headers)
        if isinstance(response, RawResponse):
            handler.start_response(headers={"Content-Type": response.media_type})
            return handler.wfile.write(response.body)
        is_complete = not isinstance(response, TruncatedResponse)
        text = response if is_complete else response.text
        if handler.body.get("stream"):
            return self._stream_response(handler, text, is_complete)
        self.unblocked.wait(30)
        message = {"role": "assistant", "content": text if isinstance(text, str) else json.dumps(text)}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if is_complete else "length"}
        return handler.send_json({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})

    def _stream_response(self, handler, text, is_complete):
        def send_event(document):
            handler.wfile.write(f"data: {json.dumps(document)}\n\n".encode())

        handler.start_response(headers={"Content-Type": "text/event-stream"})
        for start in range(0, len(text), 4):
            send_event({"choices": [{"index": 0, "delta": {"content": text[start : start + 4]}}]})
            self.unblocked.wait(30)
        if is_complete:
            send_event({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
            if handler.body.get("stream_options"):
                send_event({"choices": [], "usage": {"prompt_tokens": 50, "completion_tokens": 5}})
            handler.wfile.write(b"data: [DONE]\n\n")


def create_stream(*events):
    """Returns a response that sends `events` unmodified as server-sent events."""
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return RawResponse(f"{body}data: [DONE]\n\n".encode(), "text/event-stream")


def create_event(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def create_context_limit_script(size, answer="Noted."):
    """Returns a script that responds with 400, as vLLM does, if prompt tokens plus `max_tokens` exceed `size`."""

    def respond(request):
        prompt_tokens = len(json.dumps([request["messages"], request.get("tools")], ensure_ascii=False)) // 4
        if (total := prompt_tokens + request.get("max_tokens", 0)) > size:
            return ErrorResponse(
                400, f"This model's maximum context length is {size} tokens. However, you requested {total}."
            )
        return answer

    return respond


def get_prompt(model):
    """Returns the messages of the latest request for a reply."""
    return model.get_requests("reply")[-1]["messages"]
