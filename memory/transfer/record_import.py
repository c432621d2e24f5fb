"""Stores imported records. The operation is idempotent, and skips forgotten content."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from uuid import UUID, uuid4

from django.utils.timezone import now

from accounts import scope
from accounts.keys import SpaceKeys
from accounts.models import Space
from accounts.scope import Actor
from memory import blobs, quota
from memory.chunks import indexing
from memory.chunks.export import ChunkRecord
from memory.facts import versions
from memory.facts.export import FactRecord, StatementRecord
from memory.flags import review_queue
from memory.index import entries
from memory.ingestion import scheduling
from memory.ingestion.pipeline import JobPolicy, ingest_messages
from memory.messages import expiry, message_loader, tombstones
from memory.messages import store as messages_store
from memory.messages.message_loader import DecryptedMessage
from memory.messages.store import InsertOptions, NewMessage
from memory.models import Chunk, File, Flag, Job, Message, Secret, Session, Statement, UploadState
from memory.summaries import summariser
from memory.text import secrets
from memory.text.chunking import split_into_chunks
from memory.transfer import deduplication
from memory.transfer.records import Conversation, Document, MessageRecord, Record, SkipReason


@dataclass
class StoreResult:
    # The number of messages, plus statements that have no message.
    imported_count: int = 0
    skip_counts: Counter[SkipReason] = field(default_factory=Counter)
    messages: list[DecryptedMessage] = field(default_factory=list)


@dataclass
class _BatchContext:
    actor: Actor
    keys: SpaceKeys
    import_id: UUID | None
    retention_days: int | None
    skip_counts: Counter[SkipReason] = field(default_factory=Counter)

    def is_expired(self, record: MessageRecord) -> bool:
        at, own_expires_at = self.actor.localize_time(record.at) or now(), self.actor.localize_time(record.expires_at)
        return expiry.is_expired(
            expiry.compute_effective_expiry(own_expires_at, at=at, retention_days=self.retention_days)
        )


def store_records(
    actor: Actor, keys: SpaceKeys, records: Sequence[Record], *, import_id: UUID | None = None
) -> StoreResult:
    """Derived data that `records` lack is computed by bulk jobs, without a model."""
    scope.lock_space(keys)
    conversations = [record for record in records if isinstance(record, Conversation)]
    retention_days = Space.objects.values_list("retention_days", flat=True).get(id=keys.space_id)
    batch = _BatchContext(actor, keys, import_id, retention_days=retention_days)
    pairs = [pair for conversation in conversations for pair in _store_conversation(batch, conversation)]
    documents = [record for record in records if isinstance(record, Document)]
    pairs += [pair for document in documents for pair in _store_document(batch, document)]
    # If tombstones removed part of a message, its derived data is recomputed from the remaining text.
    intact = [(message, record) for message, record in pairs if message.content == record.content]
    chunked = [(message, record) for message, record in intact if record.chunks is not None]
    # Quarantine applies to chunks, so a quarantined message must be chunked immediately.
    indexed_ids = {message.id for message, _ in chunked}
    chunked += [
        (
            message,
            record.model_copy(
                update={"chunks": [ChunkRecord(text=text) for text in split_into_chunks(message.content)]}
            ),
        )
        for message, record in pairs
        if record.quarantined and message.id not in indexed_ids
    ]
    with_statements = [(message, record) for message, record in intact if record.statements is not None]
    messages = [message for message, _ in pairs]
    scheduling.schedule_history_jobs(
        keys,
        messages,
        indexed={message.id for message, _ in chunked},
        extracted={message.id for message, _ in with_statements},
    )
    chunks = _store_chunks(actor, keys, chunked)
    unattached = [statement for record in records if isinstance(record, FactRecord) for statement in record.statements]
    new_statements = _select_new_statements(batch, unattached)
    attached = [(message.id, statement) for message, record in with_statements for statement in record.statements or ()]
    _store_statements(actor, keys, [*attached, *((None, statement) for statement in new_statements)], import_id)
    # This runs after the statements are stored, so that they are quarantined with their messages.
    quarantined_ids = {message.id for message, record in pairs if record.quarantined}
    items = [(chunk.id, actor.user_id, text, chunk.message_id in quarantined_ids) for chunk, text in chunks]
    _quarantine_or_flag_items(keys, Flag.Kind.CHUNK, items)
    return StoreResult(len(pairs) + len(new_statements), batch.skip_counts, messages)


def _quarantine_or_flag_items(keys: SpaceKeys, kind: Flag.Kind, items: list[tuple[UUID, int, str, bool]]) -> None:
    """Each of `items` is an id, an author id, the text, and whether it was quarantined in the source space."""
    review_queue.quarantine_items(keys, kind, [item[:3] for item in items if item[3]])
    review_queue.flag_suspicious_items(keys, kind, [item[:3] for item in items if not item[3]])


def _store_conversation(
    batch: _BatchContext, conversation: Conversation
) -> list[tuple[DecryptedMessage, MessageRecord]]:
    actor, keys, new_records, present_digests = batch.actor, batch.keys, [], []
    for record, reason in deduplication.find_message_skip_reasons(
        actor, keys, conversation.session, conversation.messages
    ):
        if reason == "present":
            present_digests.append(messages_store.hash_client_id(keys, actor.user_id, conversation.session, record.id))
        if reason := reason or ("expired" if batch.is_expired(record) else None):
            batch.skip_counts[reason] += 1
        else:
            new_records.append(record)
    existing_messages = Message.objects.filter(space_id=keys.space_id, client_id_digest__in=present_digests)
    messages_store.add_import_reference(existing_messages, batch.import_id)
    if not new_records:
        return []
    records = {uuid4(): record for record in new_records}
    # `store_records` schedules the jobs once for the whole batch.
    ingested = ingest_messages(
        actor,
        keys,
        session=conversation.session,
        messages=[
            NewMessage.model_construct(**{name: getattr(m, name) for name in NewMessage.model_fields})
            for m in new_records
        ],
        policy=JobPolicy.NONE,
        options=InsertOptions(
            ids=list(records),
            is_history=True,
            import_id=batch.import_id,
            tombstone_causes=deduplication.BLOCKING_CAUSES,
        ),
    )
    stored = ingested.messages
    batch.skip_counts["forgotten"] += len(new_records) - len(stored)
    if not stored:
        return []
    if ingested.held_secrets:
        digests = [keys.compute_digest("secret", str(actor.user_id), value) for value in conversation.released_secrets]
        held_secrets = Secret.objects.filter(space_id=keys.space_id, session_id=stored[0].session_id)
        held_secrets.filter(value_digest__in=digests).update(released=True)
    # The title or summary could contain text that was forgotten after the export.
    is_intact = [message.content for message in stored] == [record.content for record in conversation.messages]
    _store_title_and_summary(keys, conversation, stored, is_intact, [m.id for m in stored if records[m.id].folded])
    return [(message, records[message.id]) for message in stored]


def _store_document(batch: _BatchContext, document: Document) -> list[tuple[DecryptedMessage, MessageRecord]]:
    actor, keys = batch.actor, batch.keys
    file_id = UUID(bytes=keys.compute_digest("imported file", str(actor.user_id), str(document.id)))
    existing = File.objects.filter(
        space_id=keys.space_id, author_id=actor.user_id, id__in=[document.id, file_id]
    ).first()
    session = str(existing.id if existing else file_id)
    pairs = _store_conversation(
        batch, Conversation.model_construct(session=session, title=document.name, messages=document.messages)
    )
    if existing or not pairs:
        return pairs
    is_intact = [message.content for message, _ in pairs] == [record.content for record in document.messages]
    data = document.data if is_intact else None
    quota.require_storage_quota(actor, len(data or b""))
    File.objects.create(
        space_id=keys.space_id,
        id=file_id,
        author_id=actor.user_id,
        size=len(document.data or b""),
        digest=keys.compute_digest("file", str(actor.user_id), sha256(data).hexdigest()) if data else None,
        state=UploadState.DONE,
        pages_read=document.pages,
        session_id=pairs[0][0].session_id,
        kept=bool(data),
        created_at=actor.localize_time(document.created_at) or now(),
    )
    blobs.write_parts(keys, file_id, data or b"")
    return pairs


def _store_title_and_summary(
    keys: SpaceKeys,
    conversation: Conversation,
    stored_messages: list[DecryptedMessage],
    is_intact: bool,
    summarised_ids: list[UUID],
) -> None:
    if not (conversation.title or conversation.summary):
        return
    session = Session(space_id=keys.space_id, id=stored_messages[0].session_id)
    rows = Session.objects.filter(pk=session.pk)
    if is_intact and stored_messages[0].position == 0:
        if conversation.title:
            title = secrets.redact_values(
                conversation.title, [secret.value for secret in secrets.find_secrets(conversation.title)]
            )
            rows.update(title=Session.encrypt_value(keys, "title", session.id, title))
        if conversation.summary:
            summariser.add_notes(keys, rows.get(), conversation.summary)
    elif not is_intact and tombstones.has_tombstones(keys):
        rows.update(title=None)
        summariser.invalidate_summaries(keys, [session.id], user_id=stored_messages[0].author_id, by_rules=True)
    if summarised_ids and rows.exclude(summary=None).exists():
        Message.objects.filter(space_id=keys.space_id, id__in=summarised_ids).update(unfolded=False)


def _store_chunks(
    actor: Actor, keys: SpaceKeys, pairs: list[tuple[DecryptedMessage, MessageRecord]]
) -> list[tuple[Chunk, str]]:
    held_secrets = message_loader.load_held_secrets(keys, {message.session_id for message, _ in pairs}) if pairs else {}
    rows, items, current_time = [], [], now()
    for message, record in pairs:
        for part, chunk in enumerate(record.chunks or ()):
            own_expires_at, text = (
                actor.localize_time(chunk.expires_at),
                secrets.redact_values(chunk.text, held_secrets.get(message.session_id, [])),
            )
            row = Chunk(
                space_id=keys.space_id,
                message_id=message.id,
                author_id=actor.user_id,
                part=part,
                at=message.at,
                pinned=chunk.pinned,
                own_expires_at=own_expires_at,
                expires_at=expiry.get_earliest_time(own_expires_at, message.expires_at),
                uses=chunk.uses,
                used_at=actor.localize_time(chunk.used_at),
                archived_at=current_time if chunk.archived else None,
                compared=not chunk.merged,
            )
            row.encrypt_fields(keys, text=text)
            rows.append(row)
            items.append(indexing.create_item(message, chunk_id=row.id, part=part, text=text, zone=actor.zone))
    Chunk.objects.bulk_create(rows, batch_size=1000)
    entries.add_entries(
        keys, entries.prepare_entries(keys, items, embed=False), user_id=actor.user_id, queue=Job.Queue.BULK
    )
    entries.sync_chunk_state(keys, [row.id for row in rows if row.archived_at or row.own_expires_at])
    if expiring := [row for row in rows if row.own_expires_at]:
        expiry.update_hidden_at(keys, [row.message_id for row in expiring])
        expiry.schedule_expiry_job(keys.space_id, expiry.get_earliest_time(*(row.expires_at for row in expiring)))
    return [(row, item.text) for row, item in zip(rows, items, strict=True)]


def _select_new_statements(batch: _BatchContext, records: list[StatementRecord]) -> list[StatementRecord]:
    new_records, present_ids = [], []
    for record, reason, stored_id in deduplication.find_statement_skip_reasons(batch.actor, batch.keys, records):
        present_ids += [stored_id] if stored_id else []
        if reason := reason or ("expired" if expiry.is_expired(batch.actor.localize_time(record.expires_at)) else None):
            batch.skip_counts[reason] += 1
        else:
            new_records.append(record)
    existing_statements = Statement.objects.filter(space_id=batch.keys.space_id, id__in=present_ids)
    messages_store.add_import_reference(existing_statements, batch.import_id)
    return new_records


def _store_statements(
    actor: Actor, keys: SpaceKeys, records: list[tuple[UUID | None, StatementRecord]], import_id: UUID | None
) -> None:
    new_statements = [
        versions.NewStatement(
            record.claim, actor.user_id, message_id, actor.localize_time(record.expires_at), import_id
        )
        for message_id, record in records
    ]
    if not (statement_ids := versions.record_statements(keys, new_statements)):
        return
    rows = Statement.objects.filter(space_id=keys.space_id, id__in=statement_ids).exclude(fact_id=None)
    facts = [
        (fact_id, record)
        for (_, record), fact_id in zip(
            records, map(dict(rows.values_list("id", "fact_id")).get, statement_ids), strict=True
        )
        if fact_id
    ]
    for fact_id in {fact_id for fact_id, record in facts if record.pinned}:
        versions.set_fact_pinned(keys, fact_id, pinned=True)
    items = [
        (item_id, actor.user_id, review_queue.format_fact_text(item_record.claim), item_record.quarantined)
        for item_id, item_record in facts
    ]
    _quarantine_or_flag_items(keys, Flag.Kind.FACT, items)
    expiry.update_hidden_at(keys, [message_id for message_id, record in records if message_id and record.expires_at])
