"""Executes erasure plans. Every erasure operation calls this module.

A plan runs in one transaction, so it is atomic even if the process crashes. Jobs then rebuild summaries and vectors
from the remaining content. A job that read the old content detects the change and restarts.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from itertools import batched
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from pydantic import BaseModel, Field

from accounts import audit, journal, scope
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Spaces
from accounts.spaces import list_private_space_ids
from memory.erasure import echoes, message_rewrite, share_links
from memory.erasure.plan import Plan, hash_message_content
from memory.erasure.plan_builder import PlanBuilder
from memory.facts import claim_tombstones, versions
from memory.facts.claims import Claim
from memory.flags import review_queue
from memory.jobs import inline, job_queue
from memory.messages import edits, message_loader, tombstones
from memory.messages.edits import MessageEdit
from memory.messages.message_loader import DecryptedMessage
from memory.messages.sources import CAPTION_CLIENT_ID, FILE_NAME_CLIENT_ID
from memory.messages.tombstones import Cause
from memory.models import Blob, ErasureTrace, File, Job, JobError, Message, Role, Session, Statement, Version
from memory.summaries import summariser
from memory.text import terms

_BATCH_SIZE = 2000


class Erased(BaseModel):
    """How many things were erased, or had words cut from them."""

    facts: int = 0
    versions: int = 0
    chunks: int = 0
    messages: int = 0
    summaries: int = Field(0, description="These are built again from what remains.")
    sessions: int = 0

    def __add__(self, other: Erased) -> Erased:
        return Erased(**{name: count + getattr(other, name) for name, count in self})


def execute_plans(spaces: Spaces, plans: list[Plan]) -> Erased:
    """Executes `plans` on behalf of `spaces.actor`, and records audit events."""
    user_id, erased = spaces.actor.user_id, Erased()
    for plan in sorted(plans, key=lambda plan: plan.space):
        keys = spaces.get_writable_keys(plan.space)
        for author_id in _get_affected_author_ids(plan) - {user_id} if keys.shared else ():
            audit.record_event(audit.Action.ERASED, actor_id=user_id, subject_id=author_id)
        erased += execute_plan(keys, plan, user_id=user_id, searched_spaces=[other_plan.space for other_plan in plans])
    audit.record_event(audit.Action.ERASED, actor_id=user_id, subject_id=user_id, counts=dict(erased))
    return erased


def _get_affected_author_ids(plan: Plan) -> set[int]:
    messages = Message.objects.filter(space_id=plan.space, id__in=plan.get_affected_message_ids(), role=Role.USER)
    statements = Statement.objects.filter(space_id=plan.space, fact_id__in=plan.facts)
    return {*messages.values_list("author_id", flat=True), *statements.values_list("author_id", flat=True)}


def execute_plan(
    keys: SpaceKeys,
    plan: Plan,
    *,
    user_id: int | None,
    cause: Cause | None = Cause.FORGOTTEN,
    searched_spaces: Collection[UUID] = (),
) -> Erased:
    """`cause` is stored in the tombstones. If it is None, none are created, so the history can be imported again.

    Echoes of a shared space's content are also erased from private spaces, except those in `searched_spaces`.
    """
    scope.lock_space(keys)
    in_space = Q(space_id=keys.space_id)
    unprocessed_files = File.objects.filter(in_space, id__in=plan.files)
    # Some of the files may have been processed since the plan was built.
    pages = Message.objects.filter(in_space, session_id__in=unprocessed_files.values("session_id"))
    if plan.files:
        plan = plan.model_copy(update={"messages": plan.messages | set(pages.values_list("id", flat=True))})
        unprocessed_files.filter(session_id=None).delete()
    session_ids = set(
        Message.objects.filter(in_space, id__in=plan.get_affected_message_ids()).values_list("session_id", flat=True)
    )
    # A concurrent writer to these sessions either commits first, or waits for the lock and then sees the tombstones.
    sessions = list(
        Session.objects.filter(in_space, id__in=session_ids | plan.headings | plan.closing)
        .order_by("id")
        .select_for_update()
    )

    selected_filter = Q(fact_id__in=plan.facts) | Q(id__in=plan.statements)
    affected_statements = Statement.objects.filter(
        in_space, selected_filter | Q(message_id__in=plan.get_affected_message_ids())
    )
    fact_ids = {row for row in affected_statements.values_list("fact_id", flat=True) if row}
    affected_versions = Version.objects.filter(in_space, fact_id__in=fact_ids)
    fact_ids_before = list(affected_versions.values_list("fact_id", flat=True))
    review_queue.clear_report_reasons(keys, message_ids=plan.get_affected_message_ids(), fact_ids=fact_ids)
    statements = list(Statement.objects.filter(in_space, selected_filter))
    claims = [(row.author_id, versions.decrypt_claim(keys, row)) for row in statements]
    if cause is not None:
        claim_tombstones.create_tombstones(keys, claims, cause)
    if keys.shared and cause == Cause.FORGOTTEN:
        _schedule_echo_erasure(keys, plan, [claim for _, claim in claims], searched_spaces)
    versions.delete_statements(keys, statements)
    erased = Erased()
    for batch in batched(plan.get_affected_message_ids(), _BATCH_SIZE, strict=False):
        erased += _erase_message_content(
            keys, plan, batch, {row.id: row for row in sessions}, user_id=user_id, cause=cause
        )
    fact_ids_after = list(affected_versions.values_list("fact_id", flat=True))

    Session.objects.filter(in_space, id__in=plan.headings).update(title=None)
    summary_count = summariser.invalidate_summaries(keys, plan.headings, user_id=user_id)
    session_messages = Message.objects.filter(space_id=OuterRef("space_id"), session_id=OuterRef("id"))
    deletable_filter = Q(id__in=session_ids, off_the_record=False) | Q(id__in=plan.closing)
    deleted_session_count, _ = Session.objects.filter(in_space, deletable_filter, ~Exists(session_messages)).delete()
    for session in Session.objects.filter(in_space, id__in=session_ids).exclude(summary=None):
        summariser.add_notes(keys, session, [])
    # A model server's error message can contain the request's content.
    JobError.objects.filter(in_space).delete()
    for flag_id in review_queue.close_orphaned_flags(keys):
        # The job releases the rows that were quarantined because of this flag.
        job_queue.enqueue_job(
            keys.space_id, user_id=user_id, kind=Job.Kind.MODERATE, queue=Job.Queue.BULK, targets=[flag_id]
        )
    if plan != Plan(space=plan.space):
        journal.record_entry(journal.Kind.ERASE, plan=plan.model_dump(exclude_defaults=True), cause=cause)
    _schedule_copy_retraction(keys)
    erased_fact_count = len(set(fact_ids_before) - set(fact_ids_after))
    return erased + Erased(
        facts=erased_fact_count,
        versions=max(len(fact_ids_before) - len(fact_ids_after), 0),
        summaries=summary_count,
        sessions=deleted_session_count,
    )


class _StoredTrace(echoes.EchoTrace):
    searched_spaces: list[UUID]


def _schedule_echo_erasure(keys: SpaceKeys, plan: Plan, claims: list[Claim], searched_spaces: Collection[UUID]) -> None:
    # Only held secrets are replaced by a placeholder (`mark`), and they were never included in a prompt.
    if any(cut.mark for cut in plan.cuts.values()):
        return
    search = PlanBuilder(keys, None)
    search.plan, search.claims = plan, claims
    if (trace := echoes.collect_trace([search])).memories:
        row = ErasureTrace(space_id=keys.space_id)
        row.encrypt_fields(
            keys, trace=_StoredTrace(**dict(trace), searched_spaces=list(searched_spaces)).model_dump_json()
        )
        row.save(force_insert=True)
        inline.run_job_inline(
            erase_private_echoes, keys.space_id, kind=Job.Kind.ERASE_ECHOES, user_id=None, targets=[row.id]
        )


def erase_private_echoes(job: Job) -> None:
    rows = ErasureTrace.objects.filter(space_id=job.space_id, id__in=job.targets)
    with scope.space_scope(job.space_id) as keys:
        traces = [_StoredTrace.model_validate_json(row.decrypt_field(keys, "trace")) for row in rows]
    for trace in traces:
        for space_id in set(list_private_space_ids(job.space_id)) - set(trace.searched_spaces):
            with suppress(NotFound):
                if (plan := echoes.find_private_space_echoes(space_id, trace).plan).get_affected_message_ids():
                    with scope.space_scope(space_id) as keys:
                        execute_plan(keys, plan, user_id=None)
    with scope.space_scope(job.space_id):
        rows.delete()


def _schedule_copy_retraction(keys: SpaceKeys) -> None:
    """Erases the shared copies whose source text was erased."""
    for (target_id, author_id), copy_ids in share_links.delete_orphaned_links(keys).items():
        inline.run_job_inline(run_retraction_job, target_id, kind=Job.Kind.RETRACT, user_id=author_id, targets=copy_ids)


def run_retraction_job(job: Job) -> None:
    def add_copies(search: PlanBuilder) -> None:
        search.add_messages(Message.objects.filter(id__in=job.targets))
        search.add_statements(Statement.objects.filter(id__in=job.targets))

    find_and_erase(job.space_id, add_copies, author_id=job.user_id)


def find_and_erase(
    space_id: UUID,
    add_targets: Callable[[PlanBuilder], None],
    *,
    author_id: int | None,
    cause: Cause | None = Cause.FORGOTTEN,
    searched_spaces: Collection[UUID] = (),
) -> Erased:
    """For jobs: erases the items that `add_targets` adds to a plan, and their echoes in replies."""
    open_scope = partial(scope.space_scope, space_id)
    with open_scope() as keys:
        add_targets(search := PlanBuilder(keys, author_id))
    echoes.add_echoes_to_plans(open_scope, [search])
    with open_scope() as keys:
        search.retain_colocated_facts()
        return execute_plan(keys, search.plan, user_id=None, cause=cause, searched_spaces=searched_spaces)


def _erase_message_content(
    keys: SpaceKeys,
    plan: Plan,
    message_ids: Iterable[UUID],
    sessions: dict[UUID, Session],
    *,
    user_id: int | None,
    cause: Cause | None,
) -> Erased:
    edits = []
    for message in message_loader.load_messages(keys, message_ids, verbatim=True):
        message_redaction = None if message.id in plan.messages else plan.cuts[message.id]
        if message_redaction and message_redaction.digest != hash_message_content(keys, message):
            raise Conflict(ErrorCode.MESSAGE_CHANGED)
        edits.append(
            MessageEdit(message, plan.get_removed_spans(message), message_redaction.mark if message_redaction else "")
        )
    if cause is not None:
        tombstones.create_tombstones(keys, [(edit.message, edit.removed_spans) for edit in edits], cause)
    for edit in edits:
        session = sessions[edit.message.session_id]
        if session.title and _title_overlaps_removed_text(session.decrypt_field(keys, "title"), edit):
            session.title = None
            session.save(update_fields=["title"])
    _delete_original_files(keys, [edit.message for edit in edits if edit.message.role == Role.DOCUMENT])
    return Erased(**message_rewrite.apply_message_edits(keys, edits, spared=plan.spared, user_id=user_id))


def _delete_original_files(keys: SpaceKeys, pages: list[DecryptedMessage]) -> None:
    """Deletes the original bytes, which cannot be redacted. The text of the file's other pages is retained."""
    rows = Message.objects.filter(space_id=keys.space_id, id__in=[page.id for page in pages]).only(
        "session_id", "client_id"
    )
    file_session_ids = {
        row.session_id
        for row in rows
        if row.decrypt_field(keys, "client_id") not in (FILE_NAME_CLIENT_ID, CAPTION_CLIENT_ID)
    }
    files = File.objects.filter(space_id=keys.space_id, session_id__in=file_session_ids, kept=True)
    Blob.objects.filter(space_id=keys.space_id, file_id__in=list(files.values_list("id", flat=True))).delete()
    files.update(kept=False, digest=None)


def _title_overlaps_removed_text(title: str, edit: edits.MessageEdit) -> bool:
    removed_text = " ".join(edit.message.content[start:end] for start, end in edit.removed_spans)
    return not set(terms.extract_terms(title)).isdisjoint(terms.extract_terms(removed_text))
