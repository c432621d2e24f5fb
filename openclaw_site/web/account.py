"""A user's own settings and password, and deleting the account."""

from typing import cast

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from pydantic import Field

from accounts import authentication, spaces, users
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden, Invalid
from accounts.models import User
from accounts.scope import Actor
from memory.erasure import account
from memory.inputs import Input
from openclaw_site.web import sign_in
from openclaw_site.web.pages import build_url, parse_form, redirect_to, render_page


class _PasswordChangeForm(Input):
    old: str = Field("", max_length=1000)
    new: str = Field(max_length=1000)


def _is_old_password_required(request: HttpRequest) -> bool:
    return cast(User, request.user).has_usable_password() and not sign_in.can_reset_password(request)


def show_settings_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    choices = {
        "zones": users.list_timezones(),
        "languages": settings.LANGUAGES,
        "needs_old": _is_old_password_required(request),
    }
    return render_page(
        request,
        actor,
        "account/settings.html",
        "settings",
        tab="settings",
        former_spaces=spaces.list_former_spaces(actor),
        **choices,
    )


def update_settings(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = request.POST
    users.update_preferences(
        actor, timezone=form.get("timezone") or None, language=form.get("language", ""), paused="paused" in form
    )
    return redirect_to(request, build_url("settings"))


def set_password(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, user = parse_form(_PasswordChangeForm, request.POST), cast(User, request.user)
    if _is_old_password_required(request) and not authentication.authenticate_password(actor.username, form.old):
        raise Forbidden(ErrorCode.WRONG_PASSWORD)
    authentication.set_password(user, form.new)
    auth.update_session_auth_hash(request, user)
    request.session.pop("linked_at", None)
    return redirect_to(request, build_url("settings"), _("Your password is set."))


def delete_account(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.POST.get("username", "").strip().casefold() != actor.username.casefold():
        raise Invalid(ErrorCode.CONFIRMATION_REQUIRED)
    account.delete_account(actor, leave_contributions=(leave_contributions := "leave_contributions" in request.POST))
    auth.logout(request)
    if leave_contributions:
        notice = _("Your account has been deleted. Shared spaces keep what you said, without your name.")
        return redirect_to(request, build_url("sign-in"), notice)
    return redirect_to(request, build_url("sign-in"), _("Your account and its memory have been deleted."))
