"""A mock chat server with no latency, so that time to first token measures only the product. It can inject faults."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from memory.summaries.summary import HEADINGS

_STREAM_CHUNK = {"choices": [{"index": 0, "delta": {"content": "Okay."}, "finish_reason": "stop"}]}
_STREAMED_BODY = f"data: {json.dumps(_STREAM_CHUNK)}\n\ndata: [DONE]\n\n"
_EMPTY_EXTRACTION = json.dumps({name: [] for name in ("facts", *HEADINGS)})
_COMPLETION_BODY = json.dumps(
    {"choices": [{"index": 0, "message": {"content": _EMPTY_EXTRACTION}, "finish_reason": "stop"}]}
)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: MockModelServer

    def do_GET(self) -> None:
        """Answers the probes for a context window."""
        self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

    def do_POST(self) -> None:
        is_streaming = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("stream")
        while self.server.fault == "hangs":
            time.sleep(0.1)
        status = "429 Slow Down" if self.server.fault == "answers 429" else "200 OK"
        body = "<html>" if self.server.fault else _STREAMED_BODY if is_streaming else _COMPLETION_BODY
        media_type = "text/event-stream" if is_streaming else "application/json"
        with suppress(ConnectionError):
            self.wfile.write(
                f"HTTP/1.1 {status}\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )


class MockModelServer(ThreadingHTTPServer):
    """It runs until this process ends."""

    request_queue_size = 512
    fault: str | None = None

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()
        self.settings = {"OPENCLAW_LLM_URL": f"http://127.0.0.1:{self.server_port}/v1", "OPENCLAW_LLM_MODEL": "instant"}

    def handle_error(self, *args: object) -> None:
        """Suppresses the traceback that a client disconnect would print."""
