from typing import Any

from django.core.management import BaseCommand, CommandError

from memory.maintenance import reembedding
from memory.models import Job
from memory.providers import embedder
from workers import runner


class Command(BaseCommand):
    help = "Embed every chunk and fact again, and wait for it. Search works meanwhile."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        embedder.embed_texts(["memory"])
        reembedding.schedule_reembedding_for_all_spaces(None)
        if failed_count := runner.run_jobs_to_completion(Job.objects.filter(kind=Job.Kind.EMBED)):
            raise CommandError(f"{failed_count} jobs failed.")
        self.stdout.write("Everything has been embedded again.")
