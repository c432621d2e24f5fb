"""Streams a user's memory as a ZIP archive. `docs/transfer.md` describes the format."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from django.utils.timezone import now
from pydantic import BaseModel

from accounts import audit, spaces
from accounts.scope import Actor
from memory.index.derived_type import DerivedType
from memory.registry import DERIVED_TYPES
from memory.transfer import record_export

FORMAT_NAME, FORMAT_VERSION = "openclaw-memory", 1
MANIFEST_FILENAME, CONVERSATIONS_FILENAME, ATTACHMENTS_FILENAME = (
    "manifest.json",
    "conversations.jsonl",
    "attachments.jsonl",
)
_FLUSH_THRESHOLD_BYTES = 2**18


class ExportedSpace(BaseModel):
    id: UUID
    name: str
    private: bool


class Manifest(BaseModel):
    format: str
    version: int
    exported_at: str
    username: str
    timezone: str
    spaces: list[ExportedSpace]


class _StreamBuffer(io.RawIOBase):
    """A non-seekable stream, so zipfile writes each entry's size after its data."""

    def __init__(self) -> None:
        self.pending_bytes = bytearray()

    def write(self, data: Any) -> int:
        self.pending_bytes += data
        return len(data)

    def drain_bytes(self) -> bytes:
        data, self.pending_bytes = bytes(self.pending_bytes), bytearray()
        return data


def export_user_memory(actor: Actor, *, by: int | None) -> Iterator[bytes]:
    """Exports the user's contributions to current and former spaces.

    `by` is the id of the requesting user, or None for the operator.
    """
    manifest = Manifest(
        format=FORMAT_NAME,
        version=FORMAT_VERSION,
        exported_at=now().isoformat(),
        username=actor.username,
        timezone=actor.timezone,
        spaces=[
            *(
                ExportedSpace(id=space.id, name=space.name, private=space.private)
                for space in spaces.list_spaces(actor)
            ),
            *(
                ExportedSpace(id=space_id, name=name, private=False)
                for space_id, name in spaces.list_former_spaces(actor).items()
            ),
        ],
    )
    audit.record_event(audit.Action.EXPORTED, actor_id=by, subject_id=actor.user_id)
    return _stream_zip(_generate_archive_entries(actor, manifest))


def is_export_archive(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, KeyError, ValueError), zipfile.ZipFile(path) as archive:
        return Manifest.model_validate_json(archive.read(MANIFEST_FILENAME)).format == FORMAT_NAME
    return False


def _serialize_record_line(space: UUID, record: BaseModel) -> bytes:
    return b'{"space":"%s",%s\n' % (str(space).encode(), record.model_dump_json(exclude_none=True).encode()[1:])


def _export_derived_type_lines(actor: Actor, derived_type: DerivedType, space_ids: list[UUID]) -> Iterator[bytes]:
    return (
        _serialize_record_line(space, record)
        for space in space_ids
        for record in derived_type.export_records(actor, space)
    )


def _generate_archive_entries(actor: Actor, manifest: Manifest) -> Iterator[tuple[str, Iterator[bytes]]]:
    space_ids = [space.id for space in manifest.spaces]
    yield MANIFEST_FILENAME, iter([manifest.model_dump_json(indent=2).encode()])
    yield (
        CONVERSATIONS_FILENAME,
        (
            _serialize_record_line(space, conversation)
            for space in space_ids
            for conversation in record_export.export_conversations(actor, space)
        ),
    )
    for derived_type in DERIVED_TYPES:
        if derived_type.export_filename:
            yield derived_type.export_filename, _export_derived_type_lines(actor, derived_type, space_ids)
    originals = []

    def generate_attachment_lines() -> Iterator[bytes]:
        for space in space_ids:
            for document, parts in record_export.export_documents(actor, space):
                originals.extend([(document.file, parts)] if document.file else [])
                yield _serialize_record_line(space, document)

    yield ATTACHMENTS_FILENAME, generate_attachment_lines()
    yield from originals


def _stream_zip(entries: Iterator[tuple[str, Iterator[bytes]]]) -> Iterator[bytes]:
    buffer: Any = _StreamBuffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, blocks in entries:
            entry = zipfile.ZipInfo(name, now().timetuple()[:6])
            entry.compress_type = zipfile.ZIP_STORED if name.startswith("files/") else zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as file:
                for block in blocks:
                    file.write(block)
                    if len(buffer.pending_bytes) >= _FLUSH_THRESHOLD_BYTES:
                        yield buffer.drain_bytes()
    yield buffer.drain_bytes()
