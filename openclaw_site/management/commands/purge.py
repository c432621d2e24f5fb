import sys
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from memory.maintenance import key_rotation


class Command(BaseCommand):
    help = "Change every key and destroy the old ones, so that erased data and earlier backups are unreadable for good."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--forget-others", action="store_true", help="also destroy keys that other installations use"
        )

    def handle(self, *args: Any, forget_others: bool, **options: Any) -> None:
        if sys.stdin.isatty() and input("No earlier backup can be restored afterwards. Go on? [y/N] ").lower() != "y":
            raise CommandError("Nothing was changed.")
        if backup := key_rotation.purge_old_keys(forget_others=forget_others):
            self.stdout.write(f"Made a new backup: {backup}")
        self.stdout.write(
            "The old keys are destroyed. Destroy your copies of them too, and run `doctor` for the new recovery key."
        )
