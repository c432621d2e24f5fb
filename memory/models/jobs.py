from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from accounts.fields import SealedField
from accounts.models import Space, SpaceRow, create_contributor_field


class Run(models.Model):
    """One maintenance run over all spaces, and its report. It is finished when it has no remaining jobs."""

    class Kind(models.TextChoices):
        MERGE = "merge"
        EXPIRE = "expire"
        DECAY = "decay"

    kind = models.CharField(max_length=8, choices=Kind)
    as_of = models.DateTimeField()
    spaces = models.IntegerField(default=0)
    # The number of items that were merged, erased or archived.
    changed = models.BigIntegerField(default=0)
    started_at = models.DateTimeField(default=now)


class Job(models.Model):
    """A unit of pending work. It contains only ids, so the sweep can read it without a scope."""

    class Kind(models.TextChoices):
        INDEX = "index"
        EMBED = "embed"
        APPLY_RULES = "apply_rules"
        EXTRACT = "extract"
        SUMMARISE = "summarise"
        REVIVE = "revive"
        MERGE = "merge"
        EXPIRE = "expire"
        DECAY = "decay"
        RETRACT = "retract"
        WITHDRAW = "withdraw"
        ANONYMISE = "anonymise"
        ERASE_ECHOES = "erase_echoes"
        MODERATE = "moderate"
        IMPORT = "import"
        EXTRACT_IMPORT = "extract_import"
        UNDO_IMPORT = "undo_import"
        READ_FILE = "read_file"
        FINISH_FILE = "finish_file"
        DESCRIBE_FILE = "describe_file"

    class Queue(models.TextChoices):
        INDEX = "index"
        MODEL = "model"
        BULK = "bulk"
        FILES = "files"

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    space = models.ForeignKey(Space, models.CASCADE, db_index=False, related_name="+")
    # Null for maintenance jobs, so that they do not count as any user's pending jobs.
    user = create_contributor_field(null=True)
    run = models.ForeignKey(Run, models.CASCADE, null=True)
    kind = models.CharField(max_length=16, choices=Kind)
    queue = models.CharField(max_length=8, choices=Queue)
    targets = ArrayField(models.UUIDField())
    # The fraction of one job's capacity that it uses. Small waiting jobs are batched into one.
    load = models.FloatField()
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    # Counts claims. Only the holder of the latest claim can finish the job.
    attempts = models.IntegerField(default=0)
    # Counts the attempts that failed for a reason other than an outage.
    failures = models.IntegerField(default=0)
    # When a waiting job may start, or when a running job's lease ends.
    due_at = models.DateTimeField(default=now)
    created_at = models.DateTimeField(default=now)

    class Meta:
        verbose_name, verbose_name_plural = _("job"), _("jobs")
        constraints = [
            models.UniqueConstraint(
                fields=["space", "queue"], condition=models.Q(state="running"), name="one_running_per_lane"
            )
        ]
        indexes = [models.Index(fields=["space", "queue", "state", "due_at"], name="job_by_lane")]


class JobError(SpaceRow):
    """The last error of the job with the same id. Encrypted, since a model server's error can quote the prompt."""

    text = SealedField()
