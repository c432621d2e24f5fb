"""A user's API tokens."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from accounts import tokens
from accounts.scope import Actor
from memory.inputs import Input, Name
from openclaw_site.web.pages import build_url, parse_form, redirect_to, render_page


class _NewTokenForm(Input):
    name: Name
    read_only: bool = False
    space: UUID | None = None


def show_tokens_page(request: HttpRequest, actor: Actor, new_token: str = "") -> HttpResponse:
    return render_page(
        request, actor, "account/tokens.html", "settings", tab="tokens", tokens=tokens.list_tokens(actor), new=new_token
    )


def create_token(request: HttpRequest, actor: Actor) -> HttpResponse:
    return show_tokens_page(
        request, actor, tokens.create_token(actor, **dict(parse_form(_NewTokenForm, request.POST))).token
    )


def revoke_token(request: HttpRequest, actor: Actor, token_id: UUID) -> HttpResponse:
    tokens.revoke_token(actor, token_id=token_id)
    return redirect_to(request, build_url("tokens"), _("The token has been revoked."))
