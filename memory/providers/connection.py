"""Clients for the configured OpenAI-compatible servers, and classification of their errors.

The openai package takes almost a second to import, so it is imported only when a server URL is set.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from django.utils.http import parse_http_date_safe

from accounts.error_codes import ErrorCode
from accounts.errors import ApplicationError, ErrorText, Unavailable

if TYPE_CHECKING:
    import httpx2
    import openai

_CONNECT_TIMEOUT_SECONDS = 5
# Statuses that do not indicate an invalid request: the cause is the API key, the quota or the model name.
_OUTAGE_STATUSES = {401, 402, 403, 404, 405, 408, 409, 429}
# Anthropic and DashScope report an empty balance as a 400.
_NO_BALANCE = re.compile(r"credit balance|arrearage|insufficient[ _](?:balance|quota|funds)", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|range of input length|input token count", re.IGNORECASE
)
# OpenAI, vLLM, DeepSeek and OpenRouter; llama.cpp; LM Studio; Anthropic; DashScope; Gemini.
_STATED_WINDOW = re.compile(
    r"(?:context length is (?:only )?|context size \(|context length of only |tokens > |should be \[1, ?|allowed \()"
    r"(\d{3,9})"
)
# A reply that ends for one of these reasons is incomplete. The last two are DeepSeek's and vLLM's.
INCOMPLETE_REASONS = frozenset({"length", "content_filter", "error", "insufficient_system_resource", "abort"})
_ERROR_CODES_BY_STATUS = {
    **dict.fromkeys((401, 403), ErrorCode.SERVER_KEY_REJECTED),
    404: ErrorCode.SERVER_ROUTE_NOT_FOUND,
}


class ProviderUnavailable(Unavailable):
    """The server is temporarily unable to serve any request."""

    def __init__(self, reason: ErrorCode | ErrorText, /, *, retry_after: float = 0, **params: object) -> None:
        super().__init__(reason, **params)
        self.retry_after = retry_after


class BadResponse(ApplicationError):
    """The server rejected this request or returned an unusable response."""

    def __init__(self, code: ErrorCode, /, *, server_message: str = "", **params: object) -> None:
        super().__init__(code, **params)
        # It can contain the prompt or the API key, so it is excluded from the exception's message.
        self.server_message = server_message


class ContextOverflow(BadResponse):
    """The prompt and the output limit together exceed the model's window."""

    @property
    def stated_size(self) -> int | None:
        return int(match[1]) if (match := _STATED_WINDOW.search(self.server_message)) else None


def join_url(base_url: str, path: str) -> str:
    """Keeps the query of `base_url`, such as Azure's `api-version`."""
    parts = urlsplit(base_url)
    return parts._replace(path=urljoin(f"{parts.path.rstrip('/')}/", path)).geturl()


def classify_error(server: str, setting: str, status: int, message: str, *, retry_after: str = "") -> ApplicationError:
    if status < 500 and _NO_BALANCE.search(message):
        return ProviderUnavailable(ErrorCode.SERVER_OUT_OF_CREDIT, server=server)
    # Some servers return 500 for an unsupported `response_format`.
    if status in _OUTAGE_STATUSES or (status >= 500 and "response_format" not in message):
        code = _ERROR_CODES_BY_STATUS.get(status, ErrorCode.SERVER_ERROR_STATUS)
        return ProviderUnavailable(
            code, server=server, status=status, setting=setting, retry_after=_parse_retry_after(retry_after)
        )
    if _OVERFLOW.search(message):
        return ContextOverflow(ErrorCode.CONTEXT_OVERFLOW, server=server, server_message=message)
    return BadResponse(ErrorCode.SERVER_REJECTED_REQUEST, server=server, status=status, server_message=message)


def classify_body_error(server: str, setting: str, error: object) -> ApplicationError:
    """Classifies an error in the body of an HTTP 200 response. OpenRouter gives the real status in `code`."""
    code = error.get("code") if isinstance(error, dict) else None
    return classify_error(server, setting, code if isinstance(code, int) and code >= 400 else 502, str(error))


def _build_client_options(url: str, key: str) -> dict[str, Any]:
    import openai

    # OPENAI_* variables are intended for other programs, but the SDK would send their values to `url`.
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        os.environ.pop(name, None)
    return {
        "base_url": urlsplit(url)._replace(query="").geturl(),
        "default_query": dict(parse_qsl(urlsplit(url).query)),
        "api_key": key or "none",
        "max_retries": 0,
        "timeout": openai.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
    }


@cache
def get_client(url: str, key: str) -> openai.OpenAI:
    import openai

    return openai.OpenAI(**_build_client_options(url, key))


@cache
def get_async_client(url: str, key: str) -> openai.AsyncOpenAI:
    import openai

    return openai.AsyncOpenAI(**_build_client_options(url, key))


@cache
def get_http_client() -> httpx2.AsyncClient:
    """Returns the client that forwards request and response bodies unparsed."""
    import openai

    return openai.DefaultAsyncHttpxClient()


def build_timeout(seconds: float) -> openai.Timeout:
    import openai

    return openai.Timeout(seconds, connect=min(seconds, _CONNECT_TIMEOUT_SECONDS))


def _parse_retry_after(retry_after: str) -> float:
    """Returns the delay in seconds. `retry_after` is a number of seconds or an HTTP date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    return max((parse_http_date_safe(retry_after) or 0) - time.time(), 0)


@contextmanager
def translate_errors(server: str, setting: str) -> Iterator[None]:
    """Converts SDK errors to `ProviderUnavailable` or `BadResponse`. `setting` names the setting to check."""
    import httpx2
    import openai

    try:
        yield
    except (openai.APITimeoutError, httpx2.TimeoutException) as error:
        raise ProviderUnavailable(ErrorCode.SERVER_TIMEOUT, server=server) from error
    except (openai.APIConnectionError, httpx2.TransportError) as error:
        raise ProviderUnavailable(ErrorCode.SERVER_UNREACHABLE, server=server, setting=setting) from error
    except openai.APIStatusError as error:
        retry_after = error.response.headers.get("retry-after", "")
        raise classify_error(server, setting, error.status_code, error.message, retry_after=retry_after) from error
    except openai.APIError as error:
        raise classify_body_error(server, setting, error.body) from error
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        # The SDK does not validate responses, so a malformed one raises an error at first access.
        raise BadResponse(ErrorCode.SERVER_RESPONSE_MALFORMED, server=server) from error
