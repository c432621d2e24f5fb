"""Counts of a user's stored memories and pending jobs."""

from uuid import UUID

from django.conf import settings
from django.db.models import Count, Q, Sum
from pydantic import BaseModel, Field

from accounts import scope
from accounts.scope import Actor
from memory.facts import queries
from memory.messages.expiry import build_unexpired_filter
from memory.models import Chunk, Job, Secret
from memory.providers import token_usage


class Counts(BaseModel):
    facts: int
    chunks: int
    archived_chunks: int


class Overview(BaseModel):
    username: str
    timezone: str
    paused: bool
    private_space: UUID
    pending_jobs: int
    failed_jobs: int
    counts: Counts
    held_secrets: int
    private_space_moderated: bool = Field(description="Whether automatic flags also cover your private space.")
    awaiting_vectors: int = Field(
        description="Chunks and facts that are found only by keyword until they are embedded."
    )
    model_use: token_usage.Spent


def get_overview(actor: Actor) -> Overview:
    is_failed, is_archived = Q(state=Job.State.FAILED), Q(archived_at__isnull=False)
    with scope.user_scope(actor) as spaces:
        # Jobs are counted first, so that `pending_jobs == 0` implies that the other counts are final.
        job_counts = Job.objects.filter(user_id=actor.user_id).aggregate(
            pending_jobs=Count("id", filter=~is_failed),
            failed_jobs=Count("id", filter=is_failed),
            awaiting_vectors=Sum("targets__len", filter=Q(kind=Job.Kind.EMBED), default=0),
        )
        chunk_counts = Chunk.objects.filter(
            build_unexpired_filter(), space_id__in=spaces.get_readable_ids(), merged_into=None, quarantined=False
        ).aggregate(chunks=Count("id", filter=~is_archived), archived_chunks=Count("id", filter=is_archived))
        fact_count = queries.query_current_versions(spaces.get_readable_ids()).count()
        secret_count = Secret.objects.filter(
            space_id__in=spaces.get_readable_ids(), author_id=actor.user_id, released=False
        ).count()
    return Overview(
        username=actor.username,
        timezone=actor.timezone,
        paused=actor.paused,
        private_space=actor.private_space_id,
        counts=Counts(facts=fact_count, **chunk_counts),
        held_secrets=secret_count,
        private_space_moderated=settings.MODERATE_PRIVATE,
        model_use=token_usage.get_total_usage(actor.user_id),
        **job_counts,
    )
