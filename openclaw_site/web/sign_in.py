"""Signing in and out, the first run, and joining by invitation."""

import time

from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from pydantic import Field

from accounts import authentication, invitations, users
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden, NotFound
from accounts.models import User
from accounts.scope import Actor
from memory.inputs import Input
from openclaw_site.web.pages import build_url, parse_form, redirect_to

# For this long after sign-in by link, a password can be set without the old one.
_PASSWORD_RESET_WINDOW_SECONDS = 3600


class Credentials(Input):
    username: str = Field(max_length=150, pattern=r"^[^\x00]+$")
    password: str = Field(max_length=1000)


def show_sign_in_page(request: HttpRequest) -> HttpResponse:
    return render(request, "entering/sign_in.html", {"first_run": authentication.is_first_run()})


def sign_in_with_password(request: HttpRequest) -> HttpResponse:
    if (user := authentication.authenticate_password(**dict(parse_form(Credentials, request.POST)))) is None:
        raise Forbidden(
            ErrorCode.SIGN_IN_FAILED,
            attempt_limit=authentication.MAX_ATTEMPTS,
            minutes=authentication.LOCKOUT_DURATION.seconds // 60,
        )
    auth.login(request, user)
    next_url = request.GET.get("next", "")
    return redirect_to(
        request, next_url if next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None) else "/"
    )


def _get_link_user(code: str) -> User:
    if (user := authentication.find_user_by_code(code)) is None:
        raise NotFound(ErrorCode.SIGN_IN_LINK_EXPIRED)
    return user


def show_link_page(request: HttpRequest, code: str) -> HttpResponse:
    """Only the POST consumes the link, because chat apps send GET requests to preview links."""
    return render(request, "entering/link.html", {"holder": _get_link_user(code)})


def sign_in_with_link(request: HttpRequest, code: str) -> HttpResponse:
    auth.login(request, _get_link_user(code))
    request.session["linked_at"] = time.time()
    return redirect_to(request, "/")


def can_reset_password(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get("linked_at", 0) < _PASSWORD_RESET_WINDOW_SECONDS)


def sign_out_user(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect_to(request, build_url("sign-in"))


def _parse_new_account(request: HttpRequest) -> dict[str, str]:
    credentials, zone = parse_form(Credentials, request.POST), request.POST.get("timezone", "")
    return {
        "username": credentials.username.strip(),
        "password": credentials.password,
        "timezone": zone if zone in users.list_timezones() else "UTC",
    }


def show_first_run_page(request: HttpRequest, code: str) -> HttpResponse:
    authentication.require_first_run(code)
    return render(request, "entering/welcome.html")


def create_first_administrator(request: HttpRequest, code: str) -> HttpResponse:
    auth.login(request, authentication.create_administrator(code, **_parse_new_account(request)))
    return redirect_to(request, "/")


def show_invitation_page(request: HttpRequest, code: str) -> HttpResponse:
    return render(request, "entering/join.html", {"invitation": invitations.get_invitation(code)})


def accept_invitation(request: HttpRequest, code: str) -> HttpResponse:
    if isinstance(request.user, User):
        invitations.accept_invitation(Actor.from_user(request.user), code=code)
    else:
        auth.login(request, invitations.create_invited_user(code, **_parse_new_account(request)))
    return redirect_to(request, build_url("spaces"), _("You have joined the space."))
