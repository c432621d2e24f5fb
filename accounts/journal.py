"""Each installation's journal of revocations and erasures, which a restore replays.

Journals are files beside the master key, so they outlive the data directory, and they show which installations share
that key. A file is a JSON header and then one line for each entry: its time, its kind and its encrypted data.
"""

import base64
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from enum import StrEnum, auto
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID, uuid4

import pydantic_core
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.db import transaction
from django.db.models import Model
from django.utils.timezone import now
from pydantic import BaseModel, Field

from accounts import master_key
from accounts.models import Installation

logger = logging.getLogger(__name__)

# Added to `Installation.journal_ids` when a process could not create its journal. No file has this id.
_MISSING_ID = UUID(int=0)
_SUFFIX, _INCOMPLETE_SUFFIX = ".journal", ".incomplete"


class Kind(StrEnum):
    DELETE_ROWS = auto()
    UPDATE_ROWS = auto()
    SET_ROLE = auto()
    DELETE_ACCOUNT = auto()
    DELETE_SPACE = auto()
    ERASE = auto()
    MODERATE = auto()
    SET_RETENTION = auto()


class Entry(NamedTuple):
    at: datetime
    kind: Kind
    data: dict[str, Any]


class Header(BaseModel):
    id: UUID
    # The installation's data directory, or its database's address.
    location: str
    key_fingerprint: str
    # The journals of the installations that this one was restored or moved from.
    ancestors: set[UUID]
    # A copy has another inode, and lacks what was appended to the original since.
    inode: int
    path: Path = Field(Path(), exclude=True)

    @property
    def is_complete(self) -> bool:
        return self.path.suffix == _SUFFIX and self.path.stat().st_ino == self.inode


_current_journal: Header | None = None
_is_replaying = ContextVar("is_replaying", default=False)


def _get_directory() -> Path:
    return master_key.get_sibling_path(".journals")


def _read_headers() -> Iterator[Header]:
    for path in _get_directory().glob("*"):
        with suppress(OSError, ValueError), path.open("rb") as file:
            yield Header.model_validate_json(file.readline()).model_copy(update={"path": path})


def create_journal(location: str, *, previous_ids: list[UUID]) -> Header:
    with master_key.lock_keys():
        _get_directory().mkdir(mode=0o700, exist_ok=True)
        ancestors = {*previous_ids, *(a for h in _read_headers() if h.id in previous_ids for a in h.ancestors)}
        path = _get_directory() / f"{(journal_id := uuid4())}{_SUFFIX}"
        with open(path, "x", opener=partial(os.open, mode=0o600)) as file:
            header = Header(
                id=journal_id,
                location=location,
                key_fingerprint=master_key.get_current_key().fingerprint.hex(),
                ancestors=ancestors,
                inode=path.stat().st_ino,
                path=path,
            )
            print(header.model_dump_json(), file=file, flush=True)
            os.fsync(file)
    return header


def open_journal(location: str, *, is_only_node: bool) -> None:
    """Finds or creates this process's journal and registers its id in the database, so that backups include the id."""
    global _current_journal
    if _current_journal := _find_journal(location):
        return
    try:
        with master_key.lock_keys():
            previous_ids = Installation.objects.get().journal_ids
            _current_journal = _find_journal(location) or create_journal(location, previous_ids=previous_ids)
            _register_journal(_current_journal.id, replace=is_only_node)
    except OSError:
        _register_journal(_MISSING_ID, replace=False)


def _find_journal(location: str) -> Header | None:
    registered_ids = Installation.objects.get().journal_ids
    return next(
        (h for h in _read_headers() if h.id in registered_ids and h.location == location and h.is_complete), None
    )


@transaction.atomic
def _register_journal(journal_id: UUID, *, replace: bool) -> None:
    registered_ids = Installation.objects.select_for_update().get().journal_ids
    Installation.objects.update(journal_ids=sorted({journal_id, *([] if replace else registered_ids)}))


def update_key_fingerprint() -> None:
    """Call this before dropping retired keys, so that this installation still counts as using the stored keys."""
    for header in (h for h in _read_headers() if _current_journal and h.location == _current_journal.location):
        with header.path.open("r+b") as file:
            file.seek(file.readline().index(header.key_fingerprint.encode()))
            file.write(master_key.get_current_key().fingerprint.hex().encode())


def find_other_installations() -> list[Header]:
    """Returns the journal headers of other installations whose recorded fingerprint matches a stored master key."""
    fingerprints = {key.fingerprint.hex() for key in master_key.get_all_keys()}
    own_location = _current_journal.location if _current_journal else None
    return [h for h in _read_headers() if h.location != own_location and h.key_fingerprint in fingerprints]


def _create_cipher(key: master_key.Key) -> AESGCM:
    return AESGCM(key.derive_subkey("journal"))


def record_entry(kind: Kind, /, **data: Any) -> None:
    """Appends an entry once the current transaction commits. `data` holds ids, never content."""
    if not _is_replaying.get():
        transaction.on_commit(partial(_append_entry, kind, pydantic_core.to_json(data)))


def delete_rows(model: type[Model], **lookup: Any) -> int:
    """Deletes rows and journals the deletion. `lookup` must use UUIDs: a restored database reuses serial ids."""
    if deleted_count := model._default_manager.filter(**lookup).delete()[0]:
        record_entry(Kind.DELETE_ROWS, model=model._meta.label, lookup=lookup)
    return deleted_count


def _append_entry(kind: Kind, data: bytes) -> None:
    if _current_journal is None:
        return
    key, nonce = master_key.get_current_key(), os.urandom(12)
    encoded = base64.b64encode(key.fingerprint + nonce + _create_cipher(key).encrypt(nonce, data, kind.encode()))
    try:
        with os.fdopen(os.open(_current_journal.path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(f"{now().isoformat()} {kind} ".encode() + encoded + b"\n")
            file.flush()
            os.fsync(file)
    except OSError:
        logger.exception("The journal could not be written, so a restore will end every token.")
        with suppress(OSError):
            _current_journal.path.rename(_current_journal.path.with_suffix(_INCOMPLETE_SUFFIX))


def _read_entries(header: Header, since: datetime) -> Iterator[Entry | None]:
    """Yields None for a line that cannot be read."""
    with header.path.open("rb") as file:
        file.readline()
        for line in file:
            try:
                timestamp, kind, encoded = line.decode().split()
                if (at := datetime.fromisoformat(timestamp)) < since:
                    continue
                encrypted = base64.b64decode(encoded)
                key = master_key.find_key_by_fingerprint(encrypted[:16]) or master_key.get_current_key()
                data = _create_cipher(key).decrypt(encrypted[16:28], encrypted[28:], kind.encode())
                yield Entry(at, Kind(kind), json.loads(data))
            except ValueError, InvalidTag:
                yield None


def read_entries(journal_ids: list[UUID], *, since: datetime) -> tuple[list[Entry], bool]:
    """Returns the entries of `journal_ids` from `since`, oldest first, and whether they are known to be complete."""
    headers = list(_read_headers())
    own_headers = [header for header in headers if header.id in journal_ids]
    entries = [entry for header in own_headers for entry in _read_entries(header, since)]
    # A descendant may be a test restore or a successor, so its entries are neither replayed nor ignored. Erasures do
    # not count, since expiry causes them in any installation that runs.
    descendants = [
        header for header in headers if header not in own_headers and header.ancestors.intersection(journal_ids)
    ]
    has_diverged = any(not e or e.kind != Kind.ERASE for header in descendants for e in _read_entries(header, since))
    has_all_journals = bool(journal_ids) and {h.id for h in own_headers if h.is_complete} == set(journal_ids)
    is_complete = has_all_journals and all(entries) and not has_diverged
    return sorted(filter(None, entries), key=lambda entry: entry.at), is_complete


@contextmanager
def suspend_recording() -> Iterator[None]:
    with _is_replaying.set(True):
        yield
