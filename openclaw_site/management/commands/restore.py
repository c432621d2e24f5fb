from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.utils.timezone import now

from accounts import journal
from accounts.backups import dump, loader
from memory import recovery
from openclaw_site.launcher import installation


class Command(BaseCommand):
    help = "Fill an empty installation from a backup. It needs the master key that the backup was made with."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--keep-tokens", action="store_true", help="nothing was revoked since the backup was made")

    def handle(self, *args: Any, file: Path, keep_tokens: bool, **options: Any) -> None:
        if not file.is_file():
            raise CommandError(f"{file} is not a file.")
        if "owner" not in settings.DATABASES:
            raise CommandError("Set OPENCLAW_DATABASE_OWNER_URL to restore.")
        with file.open("rb") as source:
            row_count = loader.load_backup(source)
        contents = dump.read_metadata(file)
        entries, is_complete = journal.read_entries(contents.journal_ids, since=contents.created_at or now())
        installation.prepare_installation(migrate=True, restoring=True)
        if not contents.journal_ids and not journal.find_other_installations():
            # Release 0.1.0 keeps no journal, so its installation may be using this key undetected.
            with suppress(OSError):
                journal.create_journal(f"the installation that made {file.name}", previous_ids=[])
        problems = recovery.replay_entries(entries)
        lines = [f"Restored and checked {row_count:,} rows. Replayed {len(entries)} later changes.", *problems]
        if not (is_complete or keep_tokens):
            recovery.revoke_all_credentials()
            lines.append(
                "The journal of later revocations and erasures is missing or incomplete, so every token, gateway,"
                " invitation and session has been ended. Accounts, passwords and erased memories may have returned."
            )
        if problems or not is_complete:
            lines += ["Review these memberships and roles:", *(recovery.describe_access() or ["None."])]
        loader.set_restoring(False)
        self.stdout.write("\n".join(lines))
