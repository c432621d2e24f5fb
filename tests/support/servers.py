import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.conf import settings
from redis import RedisError

from memory.providers import builtin_embedder
from openclaw_site.launcher import valkey
from tests.support.polling import wait_until
from workers import broker


class Broker:
    def __init__(self):
        self.start()

    def start(self):
        def is_ready():
            with suppress(RedisError):
                return broker.get_client().ping()

        self._process = valkey.start_server(settings.CONFIG)
        wait_until(is_ready)

    def stop(self):
        self._process.kill()
        self._process.wait()


class JsonRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with suppress(ConnectionError):
            self.server.answer(self)

    def do_GET(self):
        document = self.server.documents.get(self.path)
        self.send_json(document or {}, 200 if document else 404)

    def start_response(self, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, document, status=200, headers=None):
        self.start_response(status, headers)
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *args):
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), JsonRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        # JSON response bodies for GET requests, by path.
        self.documents = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class RemoteEmbedder(LoopbackServer):
    """Serves the built-in embedder at an OpenAI-compatible endpoint. Responds with 503 while `is_down` is set."""

    is_down = False
    size = None
    max_batch = None

    def answer(self, handler):
        self.requests.append(handler.body)
        if self.is_down:
            return handler.send_json({"error": {"message": "down"}}, 503)
        if self.max_batch and len(handler.body["input"]) > self.max_batch:
            message = f"batch size is invalid, it should not be larger than {self.max_batch}."
            return handler.send_json({"error": {"message": message}}, 400)
        vectors = builtin_embedder.embed_texts(handler.body["input"])[:, : self.size].tolist()
        return handler.send_json({"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]})
