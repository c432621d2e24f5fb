"""The job that splits messages into indexed chunks. If the embedder is down, they are searchable by keyword."""

from uuid import uuid4

from accounts import scope, sql, users
from memory.chunks import indexing
from memory.flags import review_queue
from memory.index import entries
from memory.jobs import leases
from memory.messages import message_loader
from memory.models import Chunk, Flag, Job
from memory.providers import token_usage
from memory.text.chunking import split_into_chunks


def run_chunk_job(job: Job) -> None:
    with scope.space_scope(job.space_id) as keys:
        messages = message_loader.load_messages(keys, job.targets)
        timezone = users.get_timezone(job.user_id)

    parts = [
        (message, part, text) for message in messages for part, text in enumerate(split_into_chunks(message.content))
    ]
    items = [
        indexing.create_item(message, chunk_id=uuid4(), part=part, text=text, zone=timezone)
        for message, part, text in parts
    ]
    prepared_entries = entries.prepare_entries(keys, items, embed=True)

    with leases.complete_job(job) as keys:
        message_loader.require_unchanged_messages(keys, messages)
        if not items:
            return
        sql.execute_query(
            "INSERT INTO memory_chunk (space_id, id, message_id, author_id, part, text, at, pinned, expires_at,"
            " created_at) SELECT m.space_id, given.id, m.id, m.author_id, part, text, m.at, false, m.expires_at, now()"
            " FROM unnest(%b::uuid[], %b::uuid[], %b::int[], %b::bytea[]) AS given (id, message_id, part, text),"
            " LATERAL (SELECT * FROM memory_message WHERE space_id = %s AND id = given.message_id OFFSET 0) m",
            [
                [item.id for item in items],
                [message.id for message, _, _ in parts],
                [part for _, part, _ in parts],
                [Chunk.encrypt_value(keys, "text", item.id, item.text) for item in items],
                keys.space_id,
            ],
        )
        entries.add_entries(keys, prepared_entries, user_id=job.user_id)
        review_queue.flag_suspicious_items(
            keys, Flag.Kind.CHUNK, [(i.id, m.author_id, i.text) for i, (m, _, _) in zip(items, parts, strict=True)]
        )
        token_usage.record_usage(messages[0].author_id, token_usage.Spent(), message_count=len(messages))
