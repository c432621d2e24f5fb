from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.timezone import now

from accounts.constraints import PartOf
from accounts.fields import DigestField, SealedField
from accounts.models import SpaceRow, create_contributor_field
from memory.models.indexes import create_expiry_index


class Role(models.TextChoices):
    USER = "user"
    ASSISTANT = "assistant"
    SYSTEM = "system"
    TOOL = "tool"
    # A page of a file, or the file's name. It belongs to the file's own session.
    DOCUMENT = "document"


class Session(SpaceRow):
    name = SealedField()
    name_digest = DigestField()
    title = SealedField(null=True)
    summary = SealedField(null=True)
    off_the_record = models.BooleanField(db_default=False)
    # The expiry of the last off-the-record message. Until then replies could repeat one, so they are off the record.
    off_the_record_until = models.DateTimeField(null=True)
    # Files that were uploaded separately and then attached to a turn. They remain in this session's prompts.
    attachment_ids = ArrayField(models.UUIDField(), null=True)
    next_position = models.BigIntegerField()
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [
            *SpaceRow.Meta.constraints,
            models.UniqueConstraint(fields=["space", "name_digest"], name="session_by_name"),
        ]
        indexes = [models.Index(fields=["space", "created_at"], name="session_by_time")]


class Message(SpaceRow):
    """A conversation message. Every other content row is derived from messages or entered manually."""

    session_id = models.UUIDField()
    author = create_contributor_field(db_index=False)
    client_id = SealedField()
    client_id_digest = DigestField()
    role = models.CharField(max_length=9, choices=Role)
    name = SealedField(null=True)
    content = SealedField()
    content_digest = DigestField()
    tokens = models.IntegerField()
    at = models.DateTimeField()
    # The order of submission within the session, which breaks ties in time.
    position = models.BigIntegerField()
    import_id = models.UUIDField(null=True)
    # Later imports that also contained the message. Undoing `import_id` reassigns it to the first of these.
    other_import_ids = ArrayField(models.UUIDField(), null=True)
    # For a user message in a resent history: the digest of the previous turn. An edited message has the same value.
    parent_digest = DigestField(null=True)
    # For a reply: the chunks and facts that were in its prompt.
    used = ArrayField(models.UUIDField(), null=True)
    # Whether the message has yet to be included in the session's summary.
    unfolded = models.BooleanField()
    # The message stays in the context window temporarily, and nothing is derived from it.
    off_the_record = models.BooleanField()
    # `own_expires_at` is the requested expiry. `expires_at` is the earlier of that and the retention period's end.
    own_expires_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    # When a chunk or fact derived from the message expires. The message is then hidden until that text is removed.
    veiled_at = models.DateTimeField(null=True)
    # The quarantined facts and chunks that cause this message to be quarantined. Null when there are none.
    quarantined_by = ArrayField(models.UUIDField(), null=True)
    # The message is a reply that used a quarantined item, so it is hidden even from its author.
    quarantined_as_echo = models.BooleanField(db_default=False)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            *SpaceRow.Meta.constraints,
            PartOf(name="message_of_session", column="session_id", table="memory_session"),
            models.UniqueConstraint(fields=["space", "client_id_digest"], name="message_stored_once"),
        ]
        indexes = [
            models.Index(fields=["space", "session_id", "at", "position"], name="message_in_order"),
            models.Index(
                fields=["space", "session_id", "at", "position"],
                condition=models.Q(unfolded=True),
                name="message_unfolded",
            ),
            models.Index(fields=["space", "content_digest"], name="message_by_content"),
            models.Index(
                fields=["space", "import_id", "id"],
                condition=models.Q(import_id__isnull=False),
                name="message_by_import",
            ),
            models.Index(fields=["space"], condition=models.Q(used__isnull=False), name="message_with_memories"),
            create_expiry_index("message"),
        ]


class Secret(SpaceRow):
    """A password, key or card number that is hidden wherever it occurs in its session, until it is released."""

    class Kind(models.TextChoices):
        PASSWORD = "password"
        KEY = "key"
        CARD = "card"

    session_id = models.UUIDField()
    # The user who submitted it. The row outlives the message that contained the secret, since a reply may repeat it.
    author = create_contributor_field(db_index=False)
    kind = models.CharField(max_length=8, choices=Kind)
    value = SealedField()
    value_digest = DigestField()
    released = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [
            *SpaceRow.Meta.constraints,
            PartOf(name="secret_of_session", column="session_id", table="memory_session"),
            models.UniqueConstraint(fields=["space", "session_id", "value_digest"], name="secret_held_once"),
        ]
