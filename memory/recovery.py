"""After a backup is loaded: replays later revocations and erasures, or else revokes all credentials."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.apps import apps
from django.contrib.sessions.models import Session
from django.db.models import F

from accounts import journal, scope, spaces
from accounts.errors import Conflict, NotFound
from accounts.journal import Entry, Kind
from accounts.models import Gateway, Invitation, Membership, Token, User
from accounts.scope import Actor
from memory.editing import retention
from memory.erasure import account, execution
from memory.erasure.plan import Plan, hash_message_content
from memory.messages import message_loader
from memory.models import Flag, Tombstone
from memory.moderation import flag_review


def replay_entries(entries: list[Entry]) -> list[str]:
    """Returns a description of each entry that could not be applied."""
    problems = []
    Session.objects.all().delete()
    with journal.suspend_recording():
        for entry in entries:
            try:
                # These errors mean that the entry refers to a row created after the backup.
                with suppress(NotFound, User.DoesNotExist, Membership.DoesNotExist):
                    _HANDLERS[entry.kind](**entry.data)
            except Conflict as error:
                problems.append(f"{entry.kind} of {entry.at:%Y-%m-%d %H:%M} was not repeated: {error}")
    return problems


def revoke_all_credentials() -> None:
    for model in (Token, Gateway, Invitation):
        model.objects.all().delete()


def describe_access() -> list[str]:
    """Returns one line for each membership of a shared space and for each staff user."""
    memberships = Membership.objects.exclude(space_id=F("user__private_space_id")).order_by("space_id", "id")
    return [
        *(f"{row.user.username}: {row.role} of space {row.space_id}" for row in memberships.select_related("user")),
        *(f"{user.username}: administrator or moderator" for user in User.objects.filter(is_staff=True)),
    ]


def _delete_rows(model: str, lookup: dict[str, Any]) -> None:
    apps.get_model(model).objects.filter(**lookup).delete()


def _update_rows(model: str, lookup: dict[str, Any], values: dict[str, Any]) -> None:
    apps.get_model(model).objects.filter(**lookup).update(**values)


def _set_role(space: str, private_space: str, role: str | None) -> None:
    with scope.space_scope(UUID(space)):
        spaces.change_role(Membership.objects.get(space_id=space, user__private_space_id=UUID(private_space)), role)


def _delete_account(private_space: str, leave_contributions: bool) -> None:
    user = User.objects.get(private_space_id=UUID(private_space))
    # The account stays suspended if deletion fails because the user is the last owner of a space.
    User.objects.filter(pk=user.pk).update(is_active=False)
    account.delete_account(Actor.from_user(user), leave_contributions=leave_contributions)


def _delete_space(space: str) -> None:
    with scope.space_scope(UUID(space)) as keys:
        account.delete_space_rows(keys)


def _replay_erasure(plan: dict[str, Any], cause: Tombstone.Cause | None) -> None:
    parsed_plan = Plan.model_validate(plan)
    with scope.space_scope(parsed_plan.space) as keys:
        # Cut offsets are invalid for a message that was edited after the backup, so the whole message is erased.
        for message in message_loader.load_messages(keys, parsed_plan.cuts, verbatim=True):
            if hash_message_content(keys, message) != parsed_plan.cuts[message.id].digest:
                parsed_plan.messages.add(message.id)
        execution.execute_plan(keys, parsed_plan, user_id=None, cause=cause)


def _replay_moderation(space: str, kind: str, item: str, author: int, state: str) -> None:
    lookup = {"space_id": space, "item_id": item}
    flag = Flag.objects.filter(**lookup).first()
    flag = flag or Flag.objects.create(**lookup, kind=kind, author_id=author, cause=Flag.Cause.REPORT)
    flag_review.set_flag_state(flag, Flag.State(state))


def _set_retention(space: str, days: int | None) -> None:
    with scope.space_scope(UUID(space)) as keys:
        retention.apply_retention_period(keys, days, user_id=None)


_HANDLERS: dict[Kind, Any] = {
    Kind.DELETE_ROWS: _delete_rows,
    Kind.UPDATE_ROWS: _update_rows,
    Kind.SET_ROLE: _set_role,
    Kind.DELETE_ACCOUNT: _delete_account,
    Kind.DELETE_SPACE: _delete_space,
    Kind.ERASE: _replay_erasure,
    Kind.MODERATE: _replay_moderation,
    Kind.SET_RETENTION: _set_retention,
}
