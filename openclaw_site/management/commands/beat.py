from typing import Any

from django.core.management import BaseCommand

from workers.app import app


class Command(BaseCommand):
    help = "Run Celery's scheduler. `up` starts this."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        app.Beat(quiet=True).run()
