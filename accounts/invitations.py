"""Invitations to a shared space. Each is single-use, expires after a week, and can create the accepting account."""

import secrets
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils.timezone import now
from pydantic import BaseModel

from accounts import journal, scope, spaces, tokens, users
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, Invalid, NotFound
from accounts.models import Invitation, Membership, User
from accounts.scope import Actor
from accounts.spaces import Role, StoredSpace

INVITATION_LIFETIME = timedelta(days=7)
_MAX_OPEN_INVITATIONS = 200


class OpenInvitation(BaseModel):
    id: UUID
    role: Role
    invited_by: str
    expires_at: datetime


class NewInvitation(OpenInvitation):
    code: str


def _query_open_invitations() -> QuerySet[Invitation]:
    rows = Invitation.objects.filter(expires_at__gt=now(), inviter__user__is_active=True)
    return rows.select_related("inviter__user").order_by("expires_at")


def _serialize_invitation(invitation: Invitation) -> OpenInvitation:
    return OpenInvitation(
        id=invitation.id,
        role=Role(invitation.role),
        invited_by=invitation.inviter.user.username,
        expires_at=invitation.expires_at,
    )


def create_invitation(actor: Actor, *, space: UUID, role: Role = Role.MEMBER) -> NewInvitation:
    code = secrets.token_urlsafe(24)
    with scope.user_scope(actor) as actor_spaces:
        spaces.require_shared_space_owner(actor_spaces, space)
        Invitation.objects.filter(expires_at__lte=now()).delete()
        if _query_open_invitations().filter(inviter__space_id=space).count() >= _MAX_OPEN_INVITATIONS:
            raise Invalid(ErrorCode.TOO_MANY_INVITATIONS, limit=_MAX_OPEN_INVITATIONS)
        inviter = Membership.objects.get(user_id=actor.user_id, space_id=space)
        invitation = Invitation.objects.create(
            digest=tokens.hash_secret(code),
            inviter=inviter,
            parent_token_id=actor.token_id,
            role=role,
            expires_at=now() + INVITATION_LIFETIME,
        )
        return NewInvitation(**dict(_serialize_invitation(invitation)), code=code)


def list_invitations(actor: Actor, *, space: UUID) -> list[OpenInvitation]:
    with scope.user_scope(actor) as actor_spaces:
        return [
            _serialize_invitation(invitation)
            for invitation in _query_open_invitations().filter(
                inviter__space_id=spaces.require_shared_space_owner(actor_spaces, space).space_id
            )
        ]


def revoke_invitation(actor: Actor, *, space: UUID, invitation_id: UUID) -> None:
    with scope.user_scope(actor) as actor_spaces:
        spaces.require_shared_space_owner(actor_spaces, space)
        if not journal.delete_rows(Invitation, inviter__space_id=space, id=invitation_id):
            raise NotFound(ErrorCode.INVITATION_NOT_FOUND)


def _get_by_code(invitations: QuerySet[Invitation], code: str) -> Invitation:
    if (invitation := invitations.filter(digest=tokens.hash_secret(code.strip())).first()) is None:
        raise NotFound(ErrorCode.INVITATION_EXPIRED)
    return invitation


def get_invitation(code: str) -> OpenInvitation:
    return _serialize_invitation(_get_by_code(_query_open_invitations(), code))


def _redeem_invitation(code: str, user_id: int) -> UUID:
    invitation = _get_by_code(_query_open_invitations().select_for_update(of=["self"]), code)
    if Membership.objects.filter(user_id=user_id, space_id=invitation.inviter.space_id).exists():
        raise Conflict(ErrorCode.ALREADY_A_MEMBER)
    spaces.add_member(user_id, invitation.inviter.space_id, invitation.role)
    journal.delete_rows(Invitation, id=invitation.id)
    return invitation.inviter.space_id


def accept_invitation(actor: Actor, *, code: str) -> StoredSpace:
    actor.require_whole_account()
    with transaction.atomic():
        space_id = _redeem_invitation(code, actor.user_id)
    return spaces.get_space(actor, space=space_id)


def create_invited_user(code: str, *, username: str, password: str, timezone: str) -> User:
    get_invitation(code)
    with users.begin_user_creation(username=username, timezone=timezone, password=password) as user:
        _redeem_invitation(code, user.pk)
        return user
