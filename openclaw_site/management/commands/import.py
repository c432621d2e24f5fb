from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import BaseCommand, CommandError, CommandParser

from accounts import users
from accounts.scope import Actor
from memory import blobs
from memory.models import Job, UploadState
from memory.transfer import imports
from workers import runner


class Command(BaseCommand):
    help = "Import a file into a user's memory, and wait until it is searchable."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file", type=Path)
        parser.add_argument("--space", type=UUID, help="a shared space's id")
        parser.add_argument(
            "--model-calls", type=int, metavar="N", help="let the model read it, if that takes at most N calls"
        )

    def handle(
        self, *args: Any, name: str, file: Path, space: UUID | None, model_calls: int | None, **options: Any
    ) -> None:
        actor = Actor.from_user(users.get_user_by_name(name))
        if not file.is_file():
            raise CommandError(f"{file} is not a file.")
        with file.open("rb") as source:
            blocks = iter(partial(source.read, blobs.PART_BYTES), b"")
            with blobs.store_temporary_upload(
                actor, blocks, name=file.name, limit=imports.MAX_IMPORT_BYTES, space=space
            ) as upload:
                report = imports.start_import(actor, upload, space=space)
        jobs = Job.objects.filter(user_id=actor.user_id, space_id=report.space)
        runner.run_jobs_to_completion(jobs.filter(queue__in=[Job.Queue.BULK, Job.Queue.INDEX]))
        report = imports.get_import_status(actor, import_id=report.id)
        reasons = [f"Skipped as {reason}: {count}" for reason, count in report.skipped_by_reason if count]
        self.stdout.write(
            "\n".join([f"{report.imported} messages imported, {report.skipped} skipped.", *reasons, *report.errors])
        )
        if report.state != UploadState.DONE:
            raise CommandError("The import did not finish.")
        if model_calls is not None:
            imports.start_fact_extraction(actor, import_id=report.id, calls=model_calls)
            runner.run_jobs_to_completion(jobs)
        elif report.model_calls:
            self.stdout.write(
                f"A model could take more facts from it in about {report.model_calls} calls. "
                "Start that on the Import page."
            )
