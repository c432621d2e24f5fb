from uuid import uuid4

from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from accounts.fields import DigestField, SealedField
from accounts.models import EncryptedModel, SpaceRow, User, create_contributor_field


class Share(SpaceRow):
    """Links a fact or chunk of this space to its copy in another space: the statement or message with this row's id."""

    author = create_contributor_field(db_index=False)
    item_id = models.UUIDField()
    # The digest of the copied text. The copy is deleted when the item no longer contains that text.
    words = DigestField()
    target_id = models.UUIDField()


class Flag(EncryptedModel):
    """A fact or chunk for moderators to review. It contains none of the item's text."""

    class Kind(models.TextChoices):
        FACT = "fact", _("Fact")
        CHUNK = "chunk", _("Passage")

    class Cause(models.TextChoices):
        REPORT = "report", _("Reported")
        INSTRUCTION = "instruction", _("Instructs the assistant")
        WORD = "word", _("Listed word")
        REPEAT = "repeat", _("Repeats a quarantined item")

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        QUARANTINED = "quarantined", _("Quarantined")
        RELEASED = "released", _("Released")
        ERASED = "erased", _("Erased")

    id = models.UUIDField(primary_key=True, default=uuid4)
    space_id = models.UUIDField(_("space"))
    kind = models.CharField(_("kind"), max_length=8, choices=Kind)
    item_id = models.UUIDField(_("item"))
    author = create_contributor_field(db_index=False)
    cause = models.CharField(_("cause"), max_length=12, choices=Cause)
    reporter = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("reporter"))
    # The reporter's message to the moderators, encrypted with the installation's key.
    reason = SealedField(null=True)
    # The item contains a secret that its owner released, so it is never revealed.
    withheld = models.BooleanField(default=False)
    state = models.CharField(_("state"), max_length=12, choices=State, default=State.OPEN)
    created_at = models.DateTimeField(_("raised"), default=now)

    class Meta:
        verbose_name, verbose_name_plural = _("flag"), _("review queue")
        indexes = [models.Index(fields=["space_id", "item_id"], name="flag_by_item")]


class QuarantinedSentence(SpaceRow):
    """The digest of a sentence that a moderator quarantined or erased, to detect its author adding it again."""

    item_id = models.UUIDField()
    digest = DigestField()
    word_count = models.IntegerField()
