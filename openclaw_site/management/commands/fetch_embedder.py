import fcntl
from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.files import open_lock_file
from memory.providers import builtin_download, builtin_embedder


class Command(BaseCommand):
    help = "Download the built-in embedder, if it is missing. `up` does this by itself."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            builtin_embedder.get_model_directory().parent.mkdir(parents=True, exist_ok=True)
            with open_lock_file(builtin_embedder.get_model_directory().with_suffix(".lock")) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not builtin_embedder.get_model_directory().exists():
                    builtin_download.install_model()
        except OSError as error:
            raise CommandError(f"The embedder could not be downloaded: {error}") from error
