"""Scopes: transactions in which row-level security exposes content, together with the keys that decrypt it.

Outside a scope every content table appears empty. A request's scope is its user, and a job's scope is its one
space. Scopes do not nest, because a setting made in a savepoint persists after that savepoint.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db import transaction

from accounts import keys, sql
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden, NotFound
from accounts.keys import SpaceKeys
from accounts.models import FormerMembership, Membership, User

# The `User` columns for the first fields of `Actor`, in order.
USER_COLUMNS = ("id", "username", "timezone", "private_space_id", "paused", "storage_quota", "token_quota")
_SELECT_KEY_SQL = "SELECT wrapped_key, name IS NOT NULL FROM accounts_space"


@dataclass(frozen=True)
class Actor:
    """The user on whose behalf an operation runs."""

    user_id: int
    username: str
    timezone: str
    private_space_id: UUID
    paused: bool = False
    storage_quota: int | None = None
    token_quota: int | None = None
    # The restrictions of the token that authenticated the request.
    read_only: bool = False
    only_space: UUID | None = None
    token_id: UUID | None = None

    @classmethod
    def from_user(cls, user: User) -> Actor:
        return cls(*(getattr(user, column) for column in USER_COLUMNS))

    @property
    def home_space_id(self) -> UUID:
        """The default space, used when a request specifies none."""
        return self.only_space or self.private_space_id

    def require_write_access(self) -> None:
        if self.read_only:
            raise Forbidden(ErrorCode.TOKEN_READ_ONLY)

    def require_whole_account(self, *, writing: bool = True) -> None:
        if writing:
            self.require_write_access()
        if self.only_space:
            raise Forbidden(ErrorCode.TOKEN_LIMITED_TO_SPACE)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def localize_time(self, value: datetime | None) -> datetime | None:
        """Interprets a naive `value` in the actor's time zone. An aware `value` or None is returned unchanged."""
        return value.replace(tzinfo=self.zone) if value and value.tzinfo is None else value


@dataclass(frozen=True)
class Spaces:
    """The spaces that an actor belongs to."""

    actor: Actor
    keys: dict[UUID, SpaceKeys]
    roles: dict[UUID, str]

    def get_readable_keys(self, space_id: UUID | None = None) -> SpaceKeys:
        """Returns the keys of `space_id`, which defaults to `actor.home_space_id`."""
        try:
            return self.keys[space_id or self.actor.home_space_id]
        except KeyError:
            raise NotFound(ErrorCode.SPACE_NOT_FOUND) from None

    def get_writable_keys(self, space_id: UUID | None = None) -> SpaceKeys:
        space_keys = self.get_readable_keys(space_id)
        self.actor.require_write_access()
        if self.roles[space_keys.space_id] == Membership.Role.READER:
            raise Forbidden(ErrorCode.SPACE_READ_ONLY)
        return space_keys

    def get_editable_keys(self, space_id: UUID, *, author_id: int) -> SpaceKeys:
        """Requires write access to `space_id`, and that the actor is `author_id`."""
        space_keys = self.get_writable_keys(space_id)
        if author_id != self.actor.user_id:
            raise Forbidden(ErrorCode.AUTHOR_REQUIRED)
        return space_keys

    def get_owned_keys(self, space_id: UUID) -> SpaceKeys:
        space_keys = self.get_writable_keys(space_id)
        if not self.is_owner(space_id):
            raise Forbidden(ErrorCode.OWNER_REQUIRED)
        return space_keys

    def is_owner(self, space_id: UUID) -> bool:
        return self.roles[space_id] == Membership.Role.OWNER

    def get_erasable_keys(self, space_id: UUID, *, author_id: int) -> SpaceKeys:
        """Requires write access to `space_id`, and that the actor is `author_id` or an owner of the space."""
        return (
            self.get_owned_keys(space_id)
            if self.is_owner(space_id)
            else self.get_editable_keys(space_id, author_id=author_id)
        )

    def get_writable_ids(self, space_id: UUID | None = None) -> list[UUID]:
        """Returns `[space_id]` if it is given, otherwise the ids of all spaces that the actor can write to."""
        if space_id:
            return [self.get_writable_keys(space_id).space_id]
        self.actor.require_write_access()
        return [candidate_id for candidate_id, role in self.roles.items() if role != Membership.Role.READER]

    def get_readable_ids(self, space_id: UUID | None = None) -> list[UUID]:
        """Returns `[space_id]` if it is given, otherwise the ids of all the actor's spaces."""
        return [self.get_readable_keys(space_id).space_id] if space_id else list(self.keys)


@contextmanager
def _enter_scope(setting: str, value: object, query: str) -> Iterator[list[tuple[Any, ...]]]:
    """Sets `openclaw.<setting>` to `value` and runs `query`, which reads it as `scope`, in one round trip."""
    with transaction.atomic(durable=True):
        # OFFSET 0 prevents subquery flattening, so `query` runs only after `set_config`.
        statement = f"SELECT found.* FROM set_config(%s, %s, true) scope, LATERAL ({query} OFFSET 0) found"
        yield sql.execute_query(statement, [f"openclaw.{setting}", str(value)])


@contextmanager
def user_scope(actor: Actor) -> Iterator[Spaces]:
    query = (
        f"SELECT space_id, role, k.* FROM accounts_membership,"
        f" LATERAL ({_SELECT_KEY_SQL} WHERE id = space_id OFFSET 0) k"
        " WHERE user_id = scope::bigint"
    )
    with _enter_scope("user", actor.user_id, query) as rows:
        rows = [row for row in rows if actor.only_space in (None, row[0])]
        yield Spaces(
            actor,
            keys={space_id: keys.unwrap_keys(space_id, *key) for space_id, _, *key in rows},
            roles={space_id: role for space_id, role, *_ in rows},
        )


@contextmanager
def space_scope(space_id: UUID) -> Iterator[SpaceKeys]:
    with _enter_scope("space", space_id, f"{_SELECT_KEY_SQL} WHERE id = scope::uuid") as rows:
        if not rows:
            raise NotFound(ErrorCode.SPACE_NOT_FOUND)
        yield keys.unwrap_keys(space_id, *rows[0])


@contextmanager
def contributor_scope(actor: Actor, space_id: UUID) -> Iterator[Spaces]:
    """The user scope, or the space scope if the actor has left `space_id`. The caller must filter rows by author."""
    if FormerMembership.objects.filter(user_id=actor.user_id, space_id=space_id).exists():
        with space_scope(space_id) as space_keys:
            yield Spaces(actor, keys={space_id: space_keys}, roles={space_id: Membership.Role.READER})
    else:
        with user_scope(actor) as spaces:
            yield spaces


@contextmanager
def moderator_scope(actor: Actor, space_id: UUID) -> Iterator[SpaceKeys]:
    """Exposes only the rows that the moderator's grants identify."""
    with _enter_scope("moderator", actor.user_id, "SELECT scope"):
        if not (rows := sql.execute_query(f"{_SELECT_KEY_SQL} WHERE id = %s", [space_id])):
            raise NotFound(ErrorCode.SPACE_NOT_FOUND)
        yield keys.unwrap_keys(space_id, *rows[0])


@contextmanager
def new_space_scope(space_id: UUID) -> Iterator[None]:
    with _enter_scope("space", space_id, "SELECT scope"):
        yield


def lock_space(space_keys: SpaceKeys) -> None:
    """Takes the exclusive lock for writing data derived from this space's messages. It is held until the scope ends.

    Erasure and jobs both take it before any other lock, so a job's sources cannot be deleted while the job writes.
    """
    sql.execute_query("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(space_keys.space_id.bytes[:8], signed=True)])
    # Key rotation holds this lock while it changes the index key.
    for row in sql.execute_query(f"{_SELECT_KEY_SQL} WHERE id = %s", [space_keys.space_id]):
        if keys.unwrap_keys(space_keys.space_id, *row).material.index != space_keys.material.index:
            raise keys.KeysChanged
