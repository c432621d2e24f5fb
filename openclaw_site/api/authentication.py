"""Request authentication. `request.auth` is the actor."""

from typing import Any

from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from accounts.scope import Actor
from openclaw_site import callers, rate_limit


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        header = request.META.get("HTTP_AUTHORIZATION")
        return (
            None
            if header is None
            else (None, callers.authenticate_user_token(callers.parse_bearer_token(header), request.headers))
        )

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class CookieAuthentication(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        """Checks Django's request, because DRF's request would reject a form body as not being JSON."""
        super().enforce_csrf(request._request)  # type: ignore[arg-type]

    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        credentials = super().authenticate(request)
        return (credentials[0], Actor.from_user(credentials[0])) if credentials else None


class HasActor(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if isinstance(request.auth, Actor):
            rate_limit.count_request(request.auth.user_id)
        return request.auth is not None
