"""Shared spaces and their members. Every space has at least one owner."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from accounts import installation, journal, scope
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, Invalid, NotFound
from accounts.keys import KeyMaterial, SpaceKeys
from accounts.models import FormerMembership, Invitation, Membership, Space, Token, User
from accounts.scope import Actor, Spaces

Role = Membership.Role
MAX_PER_USER = 100


class Member(BaseModel):
    username: str
    role: Role


class StoredSpace(BaseModel):
    id: UUID
    name: str
    private: bool
    role: Role
    retention_days: int | None
    retention_undo_until: datetime | None = Field(
        description="Set after `retention_days` is shortened. What that hides is erased at this time."
    )
    previous_retention_days: int | None = Field(description="Setting it again before then brings everything back.")
    members: list[Member]


@contextmanager
def begin_space_creation(space_id: UUID, *, name: str | None) -> Iterator[None]:
    """Creates the space in a transaction. The `with` block must add an owner."""
    with scope.new_space_scope(space_id):
        (space := Space(id=space_id)).set_key_material(KeyMaterial.generate_random())
        if name:
            space.encrypt_fields(space.unwrap_keys(), name=name)
        space.save(force_insert=True)
        yield


def add_member(user_id: int, space_id: UUID, role: str) -> None:
    if Membership.objects.filter(user_id=user_id).count() >= MAX_PER_USER:
        raise Invalid(ErrorCode.TOO_MANY_SPACES, limit=MAX_PER_USER)
    Membership.objects.create(user_id=user_id, space_id=space_id, role=role)
    FormerMembership.objects.filter(user_id=user_id, space_id=space_id).delete()


def create_space(actor: Actor, *, name: str) -> StoredSpace:
    actor.require_whole_account()
    with begin_space_creation(space_id := uuid4(), name=name.strip()):
        add_member(actor.user_id, space_id, Role.OWNER)
    return get_space(actor, space=space_id)


def _serialize_spaces(spaces: Spaces, space_ids: list[UUID]) -> list[StoredSpace]:
    members = list(
        Membership.objects.filter(space_id__in=space_ids)
        .order_by("id")
        .values_list("space_id", "user__username", "role")
    )
    stored_spaces = [
        StoredSpace(
            id=row.id,
            name=row.decrypt_field(spaces.keys[row.id], "name") if row.name else "Private",
            private=not row.name,
            role=Role(spaces.roles[row.id]),
            retention_days=row.retention_days,
            retention_undo_until=row.retention_undo_until if row.can_undo_retention else None,
            previous_retention_days=row.previous_retention_days if row.can_undo_retention else None,
            members=[Member(username=name, role=Role(role)) for space, name, role in members if space == row.id],
        )
        for row in Space.objects.filter(id__in=space_ids)
    ]
    return sorted(stored_spaces, key=lambda space: (not space.private, space.name.casefold()))


def list_spaces(actor: Actor) -> list[StoredSpace]:
    """Returns the private space first, then shared spaces by name."""
    with scope.user_scope(actor) as spaces:
        return _serialize_spaces(spaces, spaces.get_readable_ids())


def get_space(actor: Actor, *, space: UUID) -> StoredSpace:
    with scope.user_scope(actor) as spaces:
        return _serialize_spaces(spaces, spaces.get_readable_ids(space))[0]


def require_shared_space_owner(spaces: Spaces, space_id: UUID) -> SpaceKeys:
    """Returns the keys of `space_id`, which must be a shared space that the actor owns."""
    space_keys = spaces.get_owned_keys(space_id)
    spaces.actor.require_whole_account()
    if not space_keys.shared:
        raise Invalid(ErrorCode.SPACE_IS_PRIVATE)
    return space_keys


def rename_space(actor: Actor, *, space: UUID, name: str) -> None:
    with scope.user_scope(actor) as spaces:
        Space.objects.filter(id=space).update(
            name=Space.encrypt_value(require_shared_space_owner(spaces, space), "name", space, name.strip())
        )


def get_membership_for_update(space_id: UUID, username: str) -> Membership:
    """Locks all memberships of `space_id`, so that two owners cannot leave concurrently and leave no owner."""
    memberships = Membership.objects.filter(space_id=space_id)
    list(memberships.select_for_update().order_by("id"))
    if (membership := memberships.filter(user__username__iexact=User.normalize_username(username)).first()) is None:
        raise NotFound(ErrorCode.MEMBER_NOT_FOUND)
    return membership


def require_another_owner(membership: Membership) -> None:
    if not Membership.objects.filter(space_id=membership.space_id, role=Role.OWNER).exclude(pk=membership.pk).exists():
        raise Conflict(ErrorCode.LAST_OWNER)


def set_role(actor: Actor, *, space: UUID, username: str, role: Role) -> None:
    with scope.user_scope(actor) as spaces:
        require_shared_space_owner(spaces, space)
        change_role(get_membership_for_update(space, username), role)


def change_role(membership: Membership, role: str | None) -> None:
    """A `role` of None removes the member. Call this in a scope that includes the space."""
    space_id = membership.space_id
    if role != Role.OWNER:
        require_another_owner(membership)
        Invitation.objects.filter(inviter=membership).delete()
    journal.record_entry(
        journal.Kind.SET_ROLE, space=space_id, private_space=membership.user.private_space_id, role=role
    )
    if role:
        Membership.objects.filter(pk=membership.pk).update(role=role)
        return
    space, former_membership = Space.objects.get(id=space_id), FormerMembership(user=membership.user, space_id=space_id)
    former_membership.encrypt_fields(
        installation.get_installation_keys(), space_name=space.decrypt_field(space.unwrap_keys(), "name")
    )
    former_membership.save(force_insert=True)
    Token.objects.filter(user_id=membership.user_id, space_id=space_id).delete()
    membership.delete()


def list_former_spaces(actor: Actor) -> dict[UUID, str]:
    """Maps the id of each space that the actor has left to its name at that time."""
    rows = [] if actor.only_space else FormerMembership.objects.filter(user_id=actor.user_id).order_by("space_id")
    return {
        row.space_id: row.decrypt_field(installation.get_installation_keys(), "space_name")
        if row.space_name
        else f"Space {row.space_id.hex[:8]}"
        for row in rows
    }


def list_private_space_ids(space_id: UUID) -> list[UUID]:
    """Returns the private spaces of current and former members, whose chats may have used content of `space_id`."""
    managers = (Membership.objects, FormerMembership.objects)
    private_space_ids = {
        private_space_id
        for manager in managers
        for private_space_id in manager.filter(space_id=space_id).values_list("user__private_space_id", flat=True)
    }
    return sorted(private_space_ids - {space_id})
