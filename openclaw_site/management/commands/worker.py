import warnings
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.core.management import BaseCommand, CommandParser
from django.db import connection

from memory import warmup
from memory.maintenance import reembedding, scheduler
from memory.models import Job
from workers import presence
from workers.app import app

_THREAD_COUNT = 4


class Command(BaseCommand):
    help = "Run one Celery worker for the named queues. `up` starts these."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queues", nargs="+", choices=Job.Queue.values)

    def handle(self, *args: Any, queues: list[str], **options: Any) -> None:
        warmup.preload_dependencies(embedding=Job.Queue.INDEX in queues or Job.Queue.BULK in queues, chat=False)
        if Job.Queue.BULK in queues:
            reembedding.reembed_if_embedder_changed()
            scheduler.start_due_runs()
            connection.close()
        worker_ready.connect(lambda **_: presence.start_heartbeat(queues), weak=False)
        # The warning is about pickled messages, and only JSON is accepted.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        app.Worker(
            queues=queues,
            hostname=f"{'-'.join(queues)}@openclaw",
            # Threads share one copy of the embedder.
            pool_cls="threads",
            concurrency=_THREAD_COUNT,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
            quiet=True,
        ).start()
