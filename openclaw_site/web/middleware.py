"""Sets the language, time zone and Content Security Policy for pages. API requests skip this overhead."""

from collections.abc import Callable
from contextlib import suppress

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone, translation

from accounts.models import User

API_PATH_PREFIXES = ("/api/v1/", "/v1/", "/mcp", "/healthz", "/readyz", "/metrics")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'{}; img-src 'self' data:; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def create_page_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def process_request(request: HttpRequest) -> HttpResponse:
        if request.path.startswith(API_PATH_PREFIXES):
            return get_response(request)
        language, zone = "", "UTC"
        # The view reports a database that is down.
        with suppress(DatabaseError):
            if isinstance(user := request.user, User):
                language, zone = user.language, user.timezone
        with translation.override(language or _get_preferred_language(request)), timezone.override(zone):
            response = get_response(request)
        # Swagger UI's page has a style element.
        response.setdefault(
            "Content-Security-Policy",
            _CONTENT_SECURITY_POLICY.format(" 'unsafe-inline'" * (request.path == "/api/docs")),
        )
        return response

    return process_request


def _get_preferred_language(request: HttpRequest) -> str:
    """Maps every `zh` variant to zh-hans, because Django would fall back to English for traditional Chinese."""
    chinese = request.headers.get("Accept-Language", "").lower().startswith("zh")
    return "zh-hans" if chinese else translation.get_language_from_request(request)
