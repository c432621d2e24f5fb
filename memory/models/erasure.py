from django.contrib.postgres.fields import ArrayField
from django.db import models

from accounts.fields import DigestField, SealedField
from accounts.models import SpaceRow, create_contributor_field


class Preview(SpaceRow):
    """The ids and text offsets that a forget request would erase."""

    author = create_contributor_field(db_index=False)
    plans = SealedField()
    # For a request made in chat: the digest of the session and its position at that time.
    asked_in = DigestField(null=True)
    receipt = SealedField(null=True)
    expires_at = models.DateTimeField()


class Tombstone(SpaceRow):
    """A marker for erased text. Its id is the text's keyed hash, which identifies the text if it is sent again."""

    class Cause(models.IntegerChoices):
        """If a text has several causes, the lowest value applies."""

        FORGOTTEN = 0
        # Never stored again, but left in a client's resent history.
        OFF_THE_RECORD = 1
        # An import may restore the text.
        RETENTION = 2

    cause = models.SmallIntegerField(choices=Cause, db_default=0)
    # Alternating start and end offsets of the spans erased from a sentence. None if the whole sentence was erased.
    spans = ArrayField(models.IntegerField(), null=True)
    said_at = models.DateTimeField()


class ErasureTrace(SpaceRow):
    """Content just erased from a shared space. It is kept until a job has erased its echoes from private replies."""

    trace = SealedField()
