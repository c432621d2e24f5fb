"""Gateway tokens, and the users who are linked to each."""

from uuid import UUID

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from pydantic import BaseModel

from accounts import gateways
from memory.inputs import Label, Name, validate_input
from openclaw_site.admin.base import get_request_actor, render_admin_page


class _NewGatewayForm(BaseModel):
    name: Label


class _GatewayChangeForm(BaseModel):
    gateway: UUID
    username: Label | None = None
    identity: Name | None = None


def manage_gateways(request: HttpRequest, site: admin.AdminSite) -> HttpResponse:
    actor, token = get_request_actor(request), ""
    if "name" in request.POST:
        token = gateways.create_gateway(actor, name=validate_input(_NewGatewayForm, request.POST.dict()).name).token
    elif request.POST:
        change = validate_input(_GatewayChangeForm, request.POST.dict())
        if change.username and change.identity:
            gateways.link_user(actor, gateway_id=change.gateway, username=change.username, identity=change.identity)
        elif change.username:
            gateways.unlink_user(actor, gateway_id=change.gateway, username=change.username)
        else:
            gateways.revoke_gateway(actor, gateway_id=change.gateway)
        return redirect(request.path)
    return render_admin_page(
        site, request, "gateways", _("Gateways"), gateways=gateways.list_gateways(actor), token=token
    )
