from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from accounts import master_key
from accounts.backups import dump


class Command(BaseCommand):
    help = "Write the whole installation, encrypted, to one file."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        master_key.reject_key_file_path(file)
        dump.write_backup_file(file)
        self.stdout.write(
            f"Wrote and verified {file}. The master key is not in it, and it cannot be restored without that key,"
            f" which is in {master_key.describe_location()}. `doctor` gives a copy to keep elsewhere."
        )
