from datetime import UTC, datetime
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from memory.maintenance import scheduler
from memory.models import Job, Run
from workers import runner

_RESULT_LABELS = {
    "merge": "chunks merged into others",
    "expire": "messages and facts erased",
    "decay": "chunks archived",
}


# argparse shows this function's name in its error message: "invalid date value".
def date(text: str) -> datetime:
    timestamp = datetime.fromisoformat(text)
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


class Command(BaseCommand):
    help = "Run scheduled work now and wait for it, or report on its latest runs."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("work", choices=[*Run.Kind.values, "report"])
        parser.add_argument(
            "--as-of", type=date, metavar="DATE", help="for decay: act as if it were this ISO 8601 date"
        )

    def handle(self, *args: Any, work: str, as_of: datetime | None, **options: Any) -> None:
        if as_of and work != Run.Kind.DECAY:
            raise CommandError("--as-of is for decay only.")
        runs, failed_count = Run.objects.order_by("-started_at"), 0
        if work != "report":
            runs = runs.filter(pk=scheduler.start_run(Run.Kind(work), as_of=as_of).pk)
            failed_count = runner.run_jobs_to_completion(Job.objects.filter(run__in=runs))
        for run in runs[:20]:
            unfinished_count = Job.objects.filter(run=run).count()
            counts = (
                f"{run.changed} {_RESULT_LABELS[run.kind]} in {run.spaces} spaces"
                + f", {unfinished_count} unfinished" * bool(unfinished_count)
            )
            self.stdout.write(f"{run.started_at:%Y-%m-%d %H:%M} {run.kind}: {counts}")
        if failed_count:
            raise CommandError(f"It failed in {failed_count} spaces. The log has the traces.")
