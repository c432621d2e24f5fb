from django.db import models

from accounts.models import User


class Usage(models.Model):
    """One user's daily counts of indexed messages, chat model calls and tokens."""

    user = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="+")
    day = models.DateField()
    messages = models.BigIntegerField()
    calls = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "day"], name="one_use_a_day")]


class EmbedderInUse(models.Model):
    """The embedder that every space uses, or has re-embedding jobs for. There is at most one row."""

    name = models.CharField(max_length=300, primary_key=True)
