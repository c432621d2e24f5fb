"""Deleting a space with its key, and an account with its private space."""

from uuid import UUID

from django.apps import apps
from django.db.models import Count, Q

from accounts import audit, journal, scope, sql
from accounts.keys import SpaceKeys
from accounts.models import FormerMembership, Membership, SpaceRow, Token, User
from accounts.scope import Actor
from accounts.spaces import require_another_owner, require_shared_space_owner
from memory.erasure import anonymisation, contributions
from memory.erasure.execution import Erased
from memory.jobs import inline
from memory.models import Chunk, Flag, IndexState, Job, Message, Session, Version

_JOB_KINDS_REQUIRING_USER = [
    Job.Kind.APPLY_RULES,
    Job.Kind.EXTRACT,
    Job.Kind.EXTRACT_IMPORT,
    Job.Kind.READ_FILE,
    Job.Kind.DESCRIBE_FILE,
]


def delete_space_rows(keys: SpaceKeys) -> Erased:
    """The caller has authorised the deletion. Memberships are deleted last, because row security reads them."""
    scope.lock_space(keys)
    in_space = Q(space_id=keys.space_id)
    counts = Erased(
        **Version.objects.filter(in_space).aggregate(facts=Count("fact_id", distinct=True), versions=Count("id")),
        chunks=Chunk.objects.filter(in_space).count(),
        messages=Message.objects.filter(in_space).count(),
        sessions=Session.objects.filter(in_space).count(),
    )
    for model in (model for model in apps.get_models() if issubclass(model, SpaceRow | Job | IndexState)):
        sql.execute_query(f"DELETE FROM {model._meta.db_table} WHERE space_id = %s", [keys.space_id])
    sql.execute_query("DELETE FROM accounts_space WHERE id = %s", [keys.space_id])
    for manager in (Flag.objects, Token.objects, FormerMembership.objects, Membership.objects):
        manager.filter(in_space).delete()
    return counts


def delete_space(actor: Actor, *, space: UUID) -> Erased:
    with scope.user_scope(actor) as spaces:
        keys = require_shared_space_owner(spaces, space)
        member_ids = list(Membership.objects.filter(space_id=space).values_list("user_id", flat=True))
        erased = delete_space_rows(keys)
        journal.record_entry(journal.Kind.DELETE_SPACE, space=space)
        for user_id in member_ids:
            audit.record_event(audit.Action.ERASED, actor_id=actor.user_id, subject_id=user_id, counts=dict(erased))
        return erased


def _list_sole_member_space_ids(actor: Actor) -> list[UUID]:
    """Returns the spaces that are deleted with the account. A space with other members must have another owner."""
    space_ids = []
    for membership in Membership.objects.filter(user_id=actor.user_id):
        if Membership.objects.filter(space_id=membership.space_id).count() == 1:
            space_ids.append(membership.space_id)
        else:
            require_another_owner(membership)
    return space_ids


def delete_account(actor: Actor, *, leave_contributions: bool = False) -> Erased:
    """Also erases the user's contributions to current and former shared spaces, unless `leave_contributions`."""
    actor.require_whole_account()
    shared_memberships = Membership.objects.filter(user_id=actor.user_id).exclude(
        space_id__in=_list_sole_member_space_ids(actor)
    )
    former_memberships = FormerMembership.objects.filter(user_id=actor.user_id)
    shared_ids = [
        *shared_memberships.values_list("space_id", flat=True),
        *former_memberships.values_list("space_id", flat=True),
    ]
    for space_id in [] if leave_contributions else shared_ids:
        contributions.erase_contributions(space_id, actor.user_id)
    erased = Erased()
    with scope.user_scope(actor) as spaces:
        list(Membership.objects.filter(space_id__in=spaces.get_readable_ids()).select_for_update().order_by("id"))
        for space_id in _list_sole_member_space_ids(actor):
            erased += delete_space_rows(spaces.keys[space_id])
        Job.objects.filter(user_id=actor.user_id, kind__in=_JOB_KINDS_REQUIRING_USER).delete()
        Flag.objects.filter(reporter_id=actor.user_id).update(reason=None)
        User.objects.filter(pk=actor.user_id).delete()
        for space_id in shared_ids if leave_contributions else []:
            inline.run_job_inline(
                anonymisation.run_anonymisation_job, space_id, kind=Job.Kind.ANONYMISE, user_id=actor.user_id
            )
        journal_entry = {"private_space": actor.private_space_id, "leave_contributions": leave_contributions}
        journal.record_entry(journal.Kind.DELETE_ACCOUNT, **journal_entry)
        audit.record_event(audit.Action.ACCOUNT_DELETED, actor_id=None, subject_id=None, counts=dict(erased))
    return erased
