from typing import Any
from uuid import UUID

from django.core.management import BaseCommand, CommandParser

from accounts import journal, users
from memory.maintenance import key_rotation


class Command(BaseCommand):
    help = "Change the master key, or one space's data key, while the server runs. Run it again if it is cut short."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        target_group = parser.add_mutually_exclusive_group()
        target_group.add_argument("--space", type=UUID, help="change this space's data key instead")
        target_group.add_argument(
            "--user", metavar="NAME", help="change the data key of this user's private space instead"
        )

    def handle(self, *args: Any, space: UUID | None, user: str | None, **options: Any) -> None:
        if space := users.get_user_by_name(user).private_space_id if user else space:
            key_rotation.rotate_data_key(space)
            self.stdout.write("The space's data key has been changed.")
        else:
            key_rotation.rotate_master_key()
            self.stdout.write(
                "The master key has been changed, and everyone must sign in again. The old one is kept for older"
                " backups until `purge`. Run `doctor` for the new recovery key."
            )
            for location in sorted({other.location for other in journal.find_other_installations()}):
                self.stdout.write(f"The same key is used by {location}. Run rotate_keys there too.")
