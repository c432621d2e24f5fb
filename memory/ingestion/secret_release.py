"""Releasing a held secret, so that the messages that contain it are indexed again."""

from uuid import UUID

from accounts import scope
from accounts.scope import Actor
from memory.chunks import groups
from memory.index import entries
from memory.ingestion import scheduling
from memory.messages import held_secrets, message_loader
from memory.models import Chunk, Secret


def release_secret(actor: Actor, *, secret_id: UUID) -> None:
    """Makes the secret retrievable by rebuilding the chunks of the messages that contain it."""
    with scope.user_scope(actor) as spaces:
        keys, secret = held_secrets.get_secret_for_update(spaces, secret_id)
        message_ids = [
            message.id
            for message in held_secrets.find_messages_containing(
                keys, secret.session_id, secret.decrypt_field(keys, "value")
            )
        ]
        Secret.objects.filter(pk=secret.pk).update(released=True)
        # A message without chunks has a pending indexing job, which will read the released secret.
        chunks = Chunk.objects.filter(space_id=keys.space_id, message_id__in=message_ids)
        indexed_messages = message_loader.load_messages(keys, set(chunks.values_list("message_id", flat=True)))
        groups.remove_from_groups(keys, list(chunks.values_list("id", flat=True)))
        chunks.delete()
        entries.record_removal(keys)
        scheduling.schedule_indexing(keys, indexed_messages)
