from django.db import models
from django.utils.timezone import now
from pgvector.django import HalfVectorField

from accounts.constraints import PartOf, RowSecurity
from accounts.fields import DigestField, SealedField
from accounts.models import Space, SpaceRow, create_contributor_field
from memory.models.indexes import create_expiry_index


class Chunk(SpaceRow):
    message_id = models.UUIDField()
    author = create_contributor_field(db_index=False)
    part = models.IntegerField()
    text = SealedField()
    at = models.DateTimeField()
    pinned = models.BooleanField(default=False)
    # Mirrors the quarantine state of the chunk's message.
    quarantined = models.BooleanField(db_default=False)
    own_expires_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    # When the chunk was last relevant to a query, and the number of times that it has been.
    used_at = models.DateTimeField(null=True)
    uses = models.IntegerField(db_default=0)
    archived_at = models.DateTimeField(null=True)
    # The chunk returned instead of this one, whether others are merged into it, and whether a merge job compared it.
    merged_into = models.UUIDField(null=True)
    represents = models.BooleanField(db_default=False)
    compared = models.BooleanField(db_default=False)
    created_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [
            RowSecurity(name="chunk_isolated", column="space_id", granted="id"),
            PartOf(name="chunk_of_message", column="message_id", table="memory_message"),
            models.UniqueConstraint(fields=["space", "message_id", "part"], name="chunk_made_once"),
        ]
        indexes = [
            models.Index(fields=["space", "at"], name="chunk_by_time"),
            models.Index(fields=["space", "at", "id"], condition=models.Q(compared=False), name="chunk_to_compare"),
            models.Index(
                fields=["space", "merged_into"], condition=models.Q(merged_into__isnull=False), name="chunk_by_group"
            ),
            models.Index(
                fields=["space", "at", "id"], condition=models.Q(archived_at__isnull=False), name="chunk_archived"
            ),
            create_expiry_index("chunk"),
        ]


class Entry(SpaceRow):
    """The search index entry of one chunk or one current fact version. It has the same id as that row."""

    chunk_id = models.UUIDField(null=True)
    version_id = models.UUIDField(null=True)
    merged_into = models.UUIDField(null=True)
    # Increases with every write in the space, so a reader can fetch only newer entries.
    serial = models.BigIntegerField()
    # Entries with the same `thread` are neighbours, ordered by `at` and then `place`. A chunk's thread is its session.
    thread = models.UUIDField()
    at = models.DateTimeField()
    place = models.BigIntegerField()
    tokens = models.IntegerField()
    traits = models.IntegerField()
    # Four-byte term hashes, sorted, so that word order is not stored.
    terms = DigestField()
    vector = HalfVectorField(null=True)
    embedder = models.CharField(max_length=300, blank=True)
    valid_to = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            *SpaceRow.Meta.constraints,
            PartOf(name="entry_of_chunk", column="chunk_id", table="memory_chunk"),
            PartOf(name="entry_of_version", column="version_id", table="memory_version"),
        ]
        indexes = [
            models.Index(fields=["space", "serial"], name="entry_by_serial"),
            models.Index(
                fields=["space", "chunk_id"],
                condition=models.Q(chunk_id__isnull=False),
                name="entry_by_chunk",
            ),
            models.Index(
                fields=["space", "version_id"],
                condition=models.Q(version_id__isnull=False),
                name="entry_by_version",
            ),
        ]


class IndexState(models.Model):
    """Two counters from which a process detects that its cached copy of a space's index is stale."""

    space = models.OneToOneField(Space, models.CASCADE, primary_key=True, related_name="+")
    last_serial = models.BigIntegerField()
    removals = models.BigIntegerField()

    class Meta:
        constraints = [RowSecurity(name="indexstate_isolated", column="space_id")]
