from django.db import models
from django.utils.timezone import now

from accounts.constraints import PartOf
from accounts.fields import DigestField, SealedField
from accounts.models import SpaceRow, create_contributor_field


class UploadState(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNDONE = "undone"


class File(SpaceRow):
    """An uploaded file: an attachment, or an import that has not yet been processed."""

    author = create_contributor_field(db_index=False)
    size = models.BigIntegerField(default=0)
    digest = DigestField(null=True)
    # Null unless it is an attachment.
    state = models.CharField(max_length=9, choices=UploadState, null=True)  # noqa: DJ001
    # The name and caption until the file is processed. They are then stored as messages, and are erasable as such.
    label = SealedField(null=True)
    error = SealedField(null=True)
    pages_read = models.IntegerField(default=0)
    # The session that stores the file's pages, and the digest of the name of the session that it was attached in.
    session_id = models.UUIDField(null=True)
    attached_in = DigestField(null=True)
    # False once the file's blobs have been deleted because part of its text was erased.
    kept = models.BooleanField(default=True)
    # Set for an unclaimed or failed upload.
    expires_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [
            *SpaceRow.Meta.constraints,
            PartOf(name="file_of_session", column="session_id", table="memory_session"),
        ]
        indexes = [
            models.Index(fields=["space", "session_id"], name="file_by_session"),
            models.Index(fields=["space", "digest"], name="file_by_digest"),
            models.Index(fields=["space", "created_at"], name="file_by_time"),
        ]


class Blob(SpaceRow):
    """One megabyte of a file. Its id is derived from the file id and the part index, so parts cannot be swapped."""

    file_id = models.UUIDField()
    data = SealedField()

    class Meta:
        constraints = [*SpaceRow.Meta.constraints, PartOf(name="blob_of_file", column="file_id", table="memory_file")]
        indexes = [models.Index(fields=["space", "file_id"], name="blob_by_file")]


class Import(SpaceRow):
    """An import of the `File` with the same id."""

    author = create_contributor_field(db_index=False)
    state = models.CharField(max_length=9, choices=UploadState, default=UploadState.WAITING)
    # The number of records stored, and the fraction of the file that they represent.
    position = models.BigIntegerField(default=0)
    progress = models.FloatField(default=0)
    imported = models.BigIntegerField(default=0)
    skipped = models.BigIntegerField(default=0)
    # `skipped`, by reason.
    skip_counts = models.JSONField(default=dict)
    errors = SealedField(null=True)
    # Whether the import contains merged chunks, which are merged again when it finishes.
    merges = models.BooleanField(default=False)
    # The estimated number of model calls for extraction, and whether the user has requested extraction.
    model_load = models.FloatField(default=0)
    extracting = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=now)
