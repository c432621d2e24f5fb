from uuid import UUID

from pydantic import Field
from rest_framework.views import APIView

from accounts import invitations, spaces
from accounts.invitations import NewInvitation, OpenInvitation
from accounts.scope import Actor
from accounts.spaces import Role, StoredSpace
from memory.editing import retention
from memory.erasure import account
from memory.inputs import Input, Name
from memory.paging import Page
from memory.sharing import member_removal
from openclaw_site.api.operations import PageResponse, declare_operation


class NewSpace(Input):
    name: Name


class SpaceChanges(Input):
    """What is left out stays as it is."""

    name: Name | None = None
    retention_days: int | None = Field(
        None, ge=1, le=retention.MAX_RETENTION_DAYS, strict=True, description="Null keeps things for ever."
    )


class InRole(Input):
    role: Role = Role.MEMBER


class Acceptance(Input):
    code: Name


class MemberRemovalQuery(Input):
    contributions: member_removal.ContributionPolicy = Field(
        "leave", description="`take` moves them to your private space."
    )


class SpaceListView(APIView):
    @declare_operation("list_spaces", response_model=PageResponse[StoredSpace])
    def get(self, actor: Actor) -> Page[StoredSpace]:
        """Your spaces, the private one first."""
        return Page(spaces.list_spaces(actor), cursor=None)

    @declare_operation("add_space", body=NewSpace, response_model=StoredSpace, status=201)
    def post(self, actor: Actor, body: NewSpace) -> StoredSpace:
        """Create a shared space, which you own."""
        return spaces.create_space(actor, name=body.name)


class SpaceDetailView(APIView):
    @declare_operation("get_space", response_model=StoredSpace)
    def get(self, actor: Actor, space_id: UUID) -> StoredSpace:
        """A space and its members."""
        return spaces.get_space(actor, space=space_id)

    @declare_operation("change_space", body=SpaceChanges, response_model=StoredSpace)
    def patch(self, actor: Actor, space_id: UUID, body: SpaceChanges) -> StoredSpace:
        """Rename a space, or have everything in it expire some days after it was said.

        What a shorter period expires is hidden at once. Set `previous_retention_days` again within 7 days to undo it.
        """
        if body.name:
            spaces.rename_space(actor, space=space_id, name=body.name)
        if "retention_days" in body.model_fields_set:
            retention.set_retention_period(actor, space=space_id, days=body.retention_days)
        return spaces.get_space(actor, space=space_id)

    @declare_operation("delete_space", status=204)
    def delete(self, actor: Actor, space_id: UUID) -> None:
        """Delete a shared space, with everyone's memory in it and its key."""
        account.delete_space(actor, space=space_id)


class RetentionPeriod(Input):
    days: int = Field(30, ge=1, le=retention.MAX_RETENTION_DAYS)


class RetentionPreviewView(APIView):
    @declare_operation("preview_retention", query=RetentionPeriod, response_model=retention.RetentionPreview)
    def get(self, actor: Actor, space_id: UUID, query: RetentionPeriod) -> retention.RetentionPreview:
        """Count what a `retention_days` of `days` would expire. It changes nothing."""
        return retention.preview_retention_period(actor, space=space_id, days=query.days)


class MemberDetailView(APIView):
    @declare_operation("change_member", body=InRole, status=204)
    def patch(self, actor: Actor, space_id: UUID, username: str, body: InRole) -> None:
        """Change a member's role. To hand a space over, make someone else an owner."""
        spaces.set_role(actor, space=space_id, username=username, role=body.role)

    @declare_operation("remove_member", query=MemberRemovalQuery, status=204)
    def delete(self, actor: Actor, space_id: UUID, username: str, query: MemberRemovalQuery) -> None:
        """Leave a space or, as an owner, remove someone."""
        member_removal.remove_member(actor, space=space_id, username=username, contributions=query.contributions)


class InvitationListView(APIView):
    @declare_operation("list_invitations", response_model=PageResponse[OpenInvitation])
    def get(self, actor: Actor, space_id: UUID) -> Page[OpenInvitation]:
        """The invitations that are still open, without their codes."""
        return Page(invitations.list_invitations(actor, space=space_id), cursor=None)

    @declare_operation("invite", body=InRole, response_model=NewInvitation, status=201)
    def post(self, actor: Actor, space_id: UUID, body: InRole) -> NewInvitation:
        """Make a code that works once, within a week. At `/join/CODE` it can also create an account."""
        return invitations.create_invitation(actor, space=space_id, role=body.role)


class InvitationDetailView(APIView):
    @declare_operation("withdraw_invitation", status=204)
    def delete(self, actor: Actor, space_id: UUID, invitation_id: UUID) -> None:
        """Withdraw an invitation."""
        invitations.revoke_invitation(actor, space=space_id, invitation_id=invitation_id)


class InvitationAcceptView(APIView):
    @declare_operation("accept_invitation", body=Acceptance, response_model=StoredSpace)
    def post(self, actor: Actor, body: Acceptance) -> StoredSpace:
        """Join a space."""
        return invitations.accept_invitation(actor, code=body.code)
