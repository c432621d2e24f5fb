from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from accounts import master_key, users
from accounts.files import write_atomically
from accounts.scope import Actor
from memory.transfer import export_archive


class Command(BaseCommand):
    help = "Write a user's memory to a ZIP, which is not encrypted. They are shown that it was done."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, name: str, file: Path, **options: Any) -> None:
        actor = Actor.from_user(users.get_user_by_name(name))
        master_key.reject_key_file_path(file)
        with write_atomically(file, may_replace=export_archive.is_export_archive) as target:
            target.writelines(export_archive.export_user_memory(actor, by=None))
