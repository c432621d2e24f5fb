"""Spaces, their members and their invitations."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from pydantic import Field

from accounts import invitations, spaces
from accounts.scope import Actor
from accounts.spaces import Role
from memory.editing import retention
from memory.erasure import account
from memory.inputs import Input, Name
from memory.sharing import member_removal
from openclaw_site import links
from openclaw_site.web.pages import build_url, parse_form, redirect_to, render_page


class _NewSpaceForm(Input):
    name: Name


class _SpaceChangesForm(Input):
    name: Name | None = None
    retention_days: int | None = Field(None, ge=1, le=retention.MAX_RETENTION_DAYS)


class _RoleForm(Input):
    role: Role


class _MemberRemovalForm(Input):
    contributions: member_removal.ContributionPolicy = "leave"


def show_spaces_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render_page(request, actor, "spaces/list.html", "spaces")


def create_space(request: HttpRequest, actor: Actor) -> HttpResponse:
    return redirect_to(
        request, build_url("space", spaces.create_space(actor, name=parse_form(_NewSpaceForm, request.POST).name).id)
    )


def show_space_page(request: HttpRequest, actor: Actor, space_id: UUID, link: str = "") -> HttpResponse:
    space = spaces.get_space(actor, space=space_id)
    pending_invitations = (
        invitations.list_invitations(actor, space=space_id) if space.role == Role.OWNER and not space.private else []
    )
    roles = [Role.MEMBER, Role.READER, Role.OWNER]
    return render_page(
        request,
        actor,
        "spaces/one.html",
        "spaces",
        space=space,
        invitations=pending_invitations,
        roles=roles,
        link=link,
    )


def update_space(request: HttpRequest, actor: Actor, space_id: UUID) -> HttpResponse:
    changes = parse_form(_SpaceChangesForm, request.POST)
    if changes.name:
        spaces.rename_space(actor, space=space_id, name=changes.name)
    preview = retention.preview_retention_period(actor, space=space_id, days=changes.retention_days)
    if (preview.messages or preview.facts) and "confirmed" not in request.POST:
        context = {"space": spaces.get_space(actor, space=space_id), "days": changes.retention_days, "preview": preview}
        return render_page(request, actor, "spaces/retention.html", "spaces", **context)
    retention.set_retention_period(actor, space=space_id, days=changes.retention_days)
    return redirect_to(request, build_url("space", space_id), _("Saved."))


def delete_space(request: HttpRequest, actor: Actor, space_id: UUID) -> HttpResponse:
    account.delete_space(actor, space=space_id)
    return redirect_to(request, build_url("spaces"), _("The space has been deleted."))


def create_invitation(request: HttpRequest, actor: Actor, space_id: UUID) -> HttpResponse:
    path = build_url(
        "join", invitations.create_invitation(actor, space=space_id, role=parse_form(_RoleForm, request.POST).role).code
    )
    return show_space_page(request, actor, space_id, link=links.build_absolute_url(request, path))


def revoke_invitation(request: HttpRequest, actor: Actor, space_id: UUID, invitation_id: UUID) -> HttpResponse:
    invitations.revoke_invitation(actor, space=space_id, invitation_id=invitation_id)
    return redirect_to(request, build_url("space", space_id))


def set_member_role(request: HttpRequest, actor: Actor, space_id: UUID, username: str) -> HttpResponse:
    spaces.set_role(actor, space=space_id, username=username, role=parse_form(_RoleForm, request.POST).role)
    return redirect_to(request, build_url("space", space_id), _("Saved."))


def remove_member(request: HttpRequest, actor: Actor, space_id: UUID, username: str) -> HttpResponse:
    member_removal.remove_member(
        actor, space=space_id, username=username, **dict(parse_form(_MemberRemovalForm, request.POST))
    )
    if username == actor.username:
        return redirect_to(request, build_url("spaces"), _("You have left the space."))
    return redirect_to(request, build_url("space", space_id))
