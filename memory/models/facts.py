from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.timezone import now

from accounts.constraints import PartOf, RowSecurity
from accounts.fields import DigestField, SealedField
from accounts.models import SpaceRow, create_contributor_field
from memory.models.indexes import create_expiry_index


class Statement(SpaceRow):
    """One assertion, retraction or manual entry of a fact. Versions are computed from statements."""

    author = create_contributor_field(db_index=False)
    # The digest of author, subject and predicate. Statements with the same `slot` affect each other.
    slot = DigestField()
    value = DigestField()
    # Whether the statement can supersede values other than its own.
    sweeping = models.BooleanField()
    claim = SealedField()
    message_id = models.UUIDField(null=True)
    import_id = models.UUIDField(null=True)
    other_import_ids = ArrayField(models.UUIDField(), null=True)
    fact_id = models.UUIDField(null=True)
    # The version that it supports; a retraction supports none.
    version_id = models.UUIDField(null=True)
    quarantined_by = ArrayField(models.UUIDField(), null=True)
    own_expires_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [
            RowSecurity(name="statement_isolated", column="space_id", granted="fact_id"),
            PartOf(name="statement_of_message", column="message_id", table="memory_message"),
        ]
        indexes = [
            models.Index(fields=["space", "slot", "value"], name="statement_by_slot"),
            models.Index(fields=["space", "slot"], condition=models.Q(sweeping=True), name="statement_sweeping"),
            models.Index(fields=["space", "message_id"], name="statement_by_message"),
            models.Index(fields=["space", "fact_id"], name="statement_by_fact"),
            models.Index(fields=["space", "version_id"], name="statement_by_version"),
            create_expiry_index("statement"),
        ]


class Version(SpaceRow):
    """The value of a fact during one interval. A fact is the set of versions that share a `fact_id`."""

    fact_id = models.UUIDField()
    author = create_contributor_field(db_index=False)
    number = models.IntegerField()
    wording = SealedField()
    confidence = models.FloatField()
    valid_from = models.DateTimeField()
    valid_to = models.DateTimeField(null=True)
    # True unless superseded or retracted. It stays true for a plan that has ended, which has a `valid_to`.
    standing = models.BooleanField()
    pinned = models.BooleanField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            *SpaceRow.Meta.constraints,
            models.UniqueConstraint(
                fields=["space", "fact_id"], condition=models.Q(standing=True), name="one_standing_version"
            ),
        ]
        indexes = [
            models.Index(fields=["space", "fact_id", "number"], name="version_by_fact"),
            models.Index(fields=["space", "valid_from"], name="version_by_time"),
        ]
