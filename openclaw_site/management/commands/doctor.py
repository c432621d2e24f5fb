import sys
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from accounts import master_key
from openclaw_site.launcher import doctor


class Command(BaseCommand):
    help = "Check the installation and say what to fix."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--recovery-key", action="store_true", help="print only the recovery key")

    def handle(self, *args: Any, recovery_key: bool, **options: Any) -> None:
        if recovery_key:
            self.stdout.write(master_key.export_recovery_key())
            return
        severities = []
        for severity, text in doctor.run_checks():
            severities.append(severity)
            self.stdout.write(f"{severity:4}  {text}")
        self.stdout.write("\n".join(["", *doctor.describe_master_key(reveal=sys.stdout.isatty())]))
        if "FIX" in severities:
            raise CommandError("Something needs fixing.")
