"""Administrator operations on user accounts. None of them accesses stored content."""

from django.db import transaction

from accounts import audit, authentication, users
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, Forbidden
from accounts.models import User
from accounts.scope import Actor


def require_administrator(actor: Actor) -> None:
    actor.require_whole_account()
    if not User.objects.filter(pk=actor.user_id, is_superuser=True, is_active=True).exists():
        raise Forbidden(ErrorCode.ADMINISTRATOR_REQUIRED)


def require_moderator(actor: Actor) -> None:
    actor.require_whole_account()
    if not User.objects.filter(pk=actor.user_id, is_moderator=True, is_active=True).exists():
        raise Forbidden(ErrorCode.MODERATOR_REQUIRED)


def create_user(actor: Actor, *, username: str, timezone: str) -> User:
    require_administrator(actor)
    return users.create_user(username=username, timezone=timezone)


def create_reset_link(actor: Actor, *, user: User) -> str:
    require_administrator(actor)
    return authentication.create_sign_in_link(user, actor_id=actor.user_id)


def update_user(
    actor: Actor,
    *,
    user_id: int,
    is_active: bool,
    is_superuser: bool,
    is_moderator: bool,
    storage_quota: int | None,
    token_quota: int | None,
) -> None:
    require_administrator(actor)
    if user_id == actor.user_id and not (is_active and is_superuser):
        raise Conflict(ErrorCode.SELF_DEMOTION)
    with transaction.atomic():
        user_query = User.objects.filter(pk=user_id)
        if user_query.exclude(is_active=is_active).update(is_active=is_active):
            action = audit.Action.REINSTATED if is_active else audit.Action.SUSPENDED
            audit.record_event(action, actor_id=actor.user_id, subject_id=user_id)
        user_query.update(
            is_superuser=is_superuser,
            is_moderator=is_moderator,
            is_staff=is_superuser or is_moderator,
            storage_quota=storage_quota,
            token_quota=token_quota,
        )
        for user in user_query:
            users.record_columns_in_journal(user, "is_active", "is_superuser", "is_moderator", "is_staff")
