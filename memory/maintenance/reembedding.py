"""Handles a change of embedder. Entries are re-embedded in the background; keyword search works meanwhile."""

from uuid import UUID

from django.db import transaction

from accounts import scope
from accounts.models import Membership
from memory.index import entries
from memory.models import EmbedderInUse, Entry, Job
from memory.providers import embedder
from memory.providers.connection import BadResponse, ProviderUnavailable

_PROBE_TIMEOUT_SECONDS = 5


def reembed_if_embedder_changed() -> None:
    """Sends a probe request, the only way to get the embedder's dimension. If interrupted, the next call restarts."""
    try:
        embedder_name = embedder.embed_texts(["memory"], timeout_seconds=_PROBE_TIMEOUT_SECONDS).embedder
    except ProviderUnavailable, BadResponse:
        return
    if EmbedderInUse.objects.filter(name=embedder_name).exists():
        return
    schedule_reembedding_for_all_spaces(embedder_name)
    with transaction.atomic():
        EmbedderInUse.objects.all().delete()
        EmbedderInUse.objects.bulk_create([EmbedderInUse(name=embedder_name)], ignore_conflicts=True)


def schedule_reembedding_for_all_spaces(embedder_name: str | None) -> None:
    """If `embedder_name` is None, every entry is re-embedded."""
    for space_id, user_id in dict(Membership.objects.filter(role="owner").values_list("space_id", "user_id")).items():
        schedule_reembedding(embedder_name, space_id, user_id=user_id)


def schedule_reembedding(embedder_name: str | None, space_id: UUID, *, user_id: int) -> None:
    with scope.space_scope(space_id) as keys:
        scope.lock_space(keys)
        Job.objects.filter(space_id=space_id, kind=Job.Kind.EMBED).delete()
        # Newest first, since recent entries are queried most often.
        stale_entries = (
            Entry.objects.filter(space_id=space_id)
            .exclude(embedder__in=[embedder_name] if embedder_name else [])
            .order_by("-at")
        )
        entries.schedule_embedding(keys, list(stale_entries.values_list("id", flat=True)), user_id=user_id)
