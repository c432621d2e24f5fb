"""Queries a chat server for its context window size. The OpenAI API has no field for it, so each server differs."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings

from memory.providers import connection
from memory.providers.chat_server import Server

# vLLM, OpenRouter, Groq, Mistral.
_MODEL_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_TIMEOUT_SECONDS = 3
# Ollama's default with less than 24 GiB of video memory.
_OLLAMA_DEFAULT_SIZE = 4096

type _Fetch = Callable[..., Any]


def _probe_model_list(fetch_json: _Fetch, server: Server) -> Any:
    [model] = [entry for entry in fetch_json("models")["data"] if entry["id"] == server.model]
    return next(model[name] for name in _MODEL_FIELDS if model.get(name))


def _probe_ollama(fetch_json: _Fetch, server: Server) -> Any:
    """Ollama silently truncates a longer prompt, and reports the window size only for a loaded model."""

    def find_loaded_size() -> Any:
        models = fetch_json("../api/ps")["models"]
        names = (server.model.lower(), f"{server.model}:latest".lower())
        return next((model.get("context_length") for model in models if model["name"].lower() in names), None)

    if size := find_loaded_size():
        return size
    # A call with no prompt only loads the model, as the chat call would.
    fetch_json("../api/generate", {"model": server.model}, settings.LLM_TIMEOUT)
    if size := find_loaded_size():
        return size
    model_info = fetch_json("../api/show", {"model": server.model}) or {}
    num_ctx_match = re.search(r"num_ctx {1,50}(\d{1,9})", model_info.get("parameters", ""))
    return num_ctx_match[1] if num_ctx_match else None if model_info.get("remote_host") else _OLLAMA_DEFAULT_SIZE


def _probe_llama_cpp(fetch_json: _Fetch, server: Server) -> Any:
    return fetch_json("../props")["default_generation_settings"]["n_ctx"]


def _probe_lm_studio(fetch_json: _Fetch, server: Server) -> Any:
    return next(
        model["loaded_context_length"]
        for model in fetch_json("../api/v0/models")["data"]
        if model["id"] == server.model
    )


def probe_size(server: Server) -> int | None:
    """Returns None if `server` does not report a size or is unreachable."""
    import httpx2

    with httpx2.Client(headers={"Authorization": f"Bearer {server.key or 'none'}"}) as client:

        def fetch_json(path: str, body: object = None, timeout_seconds: float = _TIMEOUT_SECONDS) -> Any:
            url = connection.join_url(server.url, path)
            response = client.request("POST" if body else "GET", url, json=body, timeout=timeout_seconds)
            with suppress(ValueError):
                return response.json() if response.is_success else None

        with suppress(httpx2.HTTPError, httpx2.InvalidURL):
            for probe in (_probe_model_list, _probe_ollama, _probe_llama_cpp, _probe_lm_studio):
                with suppress(LookupError, TypeError, ValueError, AttributeError, StopIteration):
                    if 0 < (size := int(probe(fetch_json, server))) < 2**31:
                        return size
    return None
