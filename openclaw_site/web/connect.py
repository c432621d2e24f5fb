"""The page that shows connection settings for other applications."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from accounts import gateways, tokens
from accounts.scope import Actor
from memory.inputs import Input, Label, Name
from openclaw_site import links
from openclaw_site.web.pages import build_url, parse_form, redirect_to, render_page


class _AppTokenForm(Input):
    name: Name


class _GatewayForm(Input):
    name: Label
    identity: Name


def show_connect_page(request: HttpRequest, actor: Actor, token: str = "", gateway_token: str = "") -> HttpResponse:
    context = {
        "base": links.build_absolute_url(request, "/").rstrip("/"),
        "new": token,
        "gateways": gateways.list_linked_gateways(actor),
    }
    return render_page(
        request, actor, "account/connect.html", "settings", tab="connect", new_gateway=gateway_token, **context
    )


def add_token(request: HttpRequest, actor: Actor) -> HttpResponse:
    return show_connect_page(
        request, actor, tokens.create_token(actor, name=parse_form(_AppTokenForm, request.POST).name).token
    )


def add_gateway(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Creates a gateway and links the actor, who must be an administrator, to it."""
    form = parse_form(_GatewayForm, request.POST)
    gateway = gateways.create_gateway(actor, name=form.name)
    gateways.link_user(actor, gateway_id=gateway.id, username=actor.username, identity=form.identity)
    return show_connect_page(request, actor, gateway_token=gateway.token)


def unlink_gateway(request: HttpRequest, actor: Actor, gateway_id: UUID) -> HttpResponse:
    gateways.unlink_user(actor, gateway_id=gateway_id, username=actor.username)
    return redirect_to(request, build_url("connect"))
