"""Automatic backups: created on a schedule and before a migration, and deleted after `BACKUP_KEEP_DAYS`."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.utils.timezone import now

from accounts.backups import dump
from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, Invalid
from accounts.files import open_lock_file
from accounts.models import Installation

_FILENAME_PATTERN = "automatic-*.backup"


def list_backups() -> list[Path]:
    """Returns the paths of the automatic backups, newest first."""
    return sorted(settings.BACKUP_DIR.glob(_FILENAME_PATTERN), reverse=True)


@contextmanager
def _lock_backup_directory(*, blocking: bool) -> Iterator[None]:
    settings.BACKUP_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_lock_file(settings.BACKUP_DIR / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
        yield


def _write_backup() -> Path:
    for temporary_path in settings.BACKUP_DIR.glob(f".{_FILENAME_PATTERN}.*"):
        temporary_path.unlink()
    dump.write_backup_file(path := settings.BACKUP_DIR / _FILENAME_PATTERN.replace("*", f"{now():%Y-%m-%dT%H%M%S.%f}"))
    return Path(path)


def create_backup() -> Path:
    with _lock_backup_directory(blocking=True):
        return _write_backup()


def replace_all_backups() -> Path | None:
    """Creates a backup if backups are scheduled, then deletes this installation's previous backups."""
    with _lock_backup_directory(blocking=True):
        previous_paths, own_journal_ids = list_backups(), set(Installation.objects.get().journal_ids)
        backup_path = _write_backup() if settings.BACKUP_EVERY_HOURS else None
        for path in previous_paths:
            with suppress(Invalid):
                if own_journal_ids.issuperset(dump.read_metadata(path).journal_ids):
                    path.unlink()
        return backup_path


@lru_cache(maxsize=1)
def _get_verification_error(path: Path, size: int, modified_at: int) -> str:
    """Returns '' for a valid backup. `size` and `modified_at` are cache keys, so only a changed file is reread."""
    try:
        with path.open("rb") as file:
            dump.verify_backup(file)
    except Invalid as error:
        return error.detail if isinstance(error, Invalid) else str(error)
    return ""


class BackupStatus(NamedTuple):
    # The newest automatic backup and its age. If `path` is None, `age_seconds` is the installation's age.
    path: Path | None
    age_seconds: float
    verification_error: str = ""

    @property
    def problem(self) -> str:
        is_stale = 0 < 2 * settings.BACKUP_EVERY_HOURS * 3600 < self.age_seconds
        return self.verification_error or (
            ErrorText(ErrorCode.BACKUP_STALE, hours=round(self.age_seconds / 3600)) if is_stale else ""
        )


def get_status() -> BackupStatus:
    if not (paths := list_backups()):
        return BackupStatus(None, (now() - Installation.objects.get().created_at).total_seconds())
    stat = paths[0].stat()
    return BackupStatus(
        paths[0], time.time() - stat.st_mtime, _get_verification_error(paths[0], stat.st_size, stat.st_mtime_ns)
    )


def run_backup_schedule() -> None:
    """Creates a backup if one is due. Expired backups are deleted only after a valid one exists."""
    with suppress(BlockingIOError), _lock_backup_directory(blocking=False):
        status = get_status()
        if settings.BACKUP_EVERY_HOURS and (
            status.verification_error or status.age_seconds >= settings.BACKUP_EVERY_HOURS * 3600
        ):
            _write_backup()
        for path in list_backups()[bool(settings.BACKUP_EVERY_HOURS) :]:
            if time.time() - path.stat().st_mtime > settings.BACKUP_KEEP_DAYS * 86_400:
                path.unlink()
