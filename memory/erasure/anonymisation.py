"""The job that removes a deleted account's name from the contributions that remain in a shared space."""

from itertools import batched
from uuid import UUID

from accounts import scope, users
from accounts.keys import SpaceKeys
from memory import registry
from memory.index import entries
from memory.models import Chunk, Job, Message, Role, Version
from memory.summaries import summariser

_BATCH_SIZE = 1000


def run_anonymisation_job(job: Job) -> None:
    """Replaces the name in messages, in the terms and vectors of their chunks and facts, and in summaries."""
    assert job.user_id
    author_filter = {"space_id": job.space_id, "author_id": job.user_id}
    with scope.space_scope(job.space_id):
        named_messages = Message.objects.filter(**author_filter, role=Role.USER).exclude(name=None)
        message_ids = list(named_messages.values_list("id", flat=True))
    for batch_ids in batched(message_ids, _BATCH_SIZE, strict=False):
        with scope.space_scope(job.space_id) as keys:
            scope.lock_space(keys)
            for message_id in batch_ids:
                named_messages.filter(id=message_id).update(
                    name=Message.encrypt_value(keys, "name", message_id, users.FORMER_MEMBER)
                )
            chunks = Chunk.objects.filter(space_id=job.space_id, message_id__in=batch_ids)
            _reindex_entries(keys, list(chunks.values_list("id", flat=True)))
            summariser.invalidate_summaries(
                keys, summariser.find_affected_sessions(keys, batch_ids), user_id=None, by_rules=True
            )
    with scope.space_scope(job.space_id) as keys:
        scope.lock_space(keys)
        _reindex_entries(
            keys, list(Version.objects.filter(**author_filter, standing=True).values_list("id", flat=True))
        )


def _reindex_entries(keys: SpaceKeys, entry_ids: list[UUID]) -> None:
    registry.replace_entries(
        keys, entries.prepare_entries(keys, registry.load_index_items(keys, entry_ids), embed=False)
    )
