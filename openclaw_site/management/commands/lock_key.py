import getpass
import sys
from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts import master_key


class Command(BaseCommand):
    help = "Lock the master key with a passphrase, read from the terminal or standard input. An empty one unlocks it."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        master_key.require_writable()
        if not sys.stdin.isatty():
            passphrase = sys.stdin.readline().rstrip("\r\n")
        elif (passphrase := getpass.getpass("New passphrase: ")) != getpass.getpass("Again: "):
            raise CommandError("The two differ. Nothing was changed.")
        master_key.set_passphrase(passphrase)
        self.stdout.write(f"The master key is {master_key.describe_protection()}. Restart anything that is running.")
