"""Removes a member from a shared space, and retains, moves or erases their contributions."""

from dataclasses import replace
from typing import Literal
from uuid import UUID

from accounts import audit, scope, spaces
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden
from accounts.scope import Actor
from memory.erasure.contributions import erase_contributions
from memory.facts import export
from memory.sharing import item_sharing
from memory.transfer import record_export, record_import

# Contributions stay in the space, move to the member's private space, or are erased.
ContributionPolicy = Literal["leave", "take", "erase"]


def remove_member(actor: Actor, *, space: UUID, username: str, contributions: ContributionPolicy = "leave") -> None:
    with scope.user_scope(actor) as actor_spaces:
        actor_spaces.get_readable_keys(space)
        actor.require_whole_account()
        member = spaces.get_membership_for_update(space, username)
        if member.user_id != actor.user_id:
            spaces.require_shared_space_owner(actor_spaces, space)
            if contributions == "take":
                raise Forbidden(ErrorCode.TAKE_REQUIRES_AUTHOR)
        spaces.require_another_owner(member)
    if contributions == "take":
        _copy_to_private_space(replace(actor, paused=False), space)
    with scope.user_scope(actor):
        if contributions != "leave":
            erase_contributions(space, member.user_id)
            audit.record_event(audit.Action.ERASED, actor_id=actor.user_id, subject_id=member.user_id)
        spaces.change_role(spaces.get_membership_for_update(space, username), None)


def _copy_to_private_space(actor: Actor, space: UUID) -> None:
    """Idempotent, so the member can retry after an interruption."""
    space_name = spaces.get_space(actor, space=space).name
    for conversation in record_export.export_conversations(actor, space):
        if conversation.session != item_sharing.SHARED_SESSION_NAME:
            with scope.user_scope(actor) as actor_spaces:
                record_import.store_records(
                    actor, actor_spaces.get_writable_keys(), [conversation.prefix_session_name(space_name)]
                )
    for document, parts in record_export.export_documents(actor, space):
        document.data = b"".join(parts)
        with scope.user_scope(actor) as actor_spaces:
            record_import.store_records(actor, actor_spaces.get_writable_keys(), [document])
    for fact in export.export_facts(actor, space):
        with scope.user_scope(actor) as actor_spaces:
            record_import.store_records(actor, actor_spaces.get_writable_keys(), [fact])
