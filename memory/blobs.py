"""Uploaded files, encrypted in Postgres at one megabyte per row, so that every process can read them."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid5

from django.utils.timezone import now

from accounts import scope, sql
from accounts.error_codes import ErrorCode
from accounts.errors import NotFound, TooLarge
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory import quota
from memory.messages import expiry
from memory.models import File

PART_BYTES = 2**20
UNCLAIMED_UPLOAD_TTL = timedelta(days=1)
_COLUMN = "memory_blob.data"


@dataclass(frozen=True)
class Upload:
    space_id: UUID
    id: UUID
    name: str
    size: int
    sha256: str


def write_parts(keys: SpaceKeys, file_id: UUID, data: bytes, *, first_part_index: int = 0) -> None:
    for part_index, start in enumerate(range(0, len(data), PART_BYTES), first_part_index):
        row_id = uuid5(file_id, str(part_index))
        sql.execute_query(
            "INSERT INTO memory_blob (space_id, id, file_id, data) VALUES (%s, %s, %s, %b)",
            [
                keys.space_id,
                row_id,
                file_id,
                keys.encrypt(data[start : start + PART_BYTES], column=_COLUMN, row=row_id),
            ],
        )


def read_part(keys: SpaceKeys, file_id: UUID, part_index: int) -> bytes:
    row_id = uuid5(file_id, str(part_index))
    if not (
        rows := sql.execute_query(
            "SELECT data FROM memory_blob WHERE space_id = %s AND id = %s", [keys.space_id, row_id]
        )
    ):
        raise NotFound(ErrorCode.FILE_NOT_FOUND)
    return keys.decrypt_bytes(rows[0][0], column=_COLUMN, row=row_id)


def iter_parts(actor: Actor, space_id: UUID, file_id: UUID, size: int) -> Iterator[bytes]:
    for part_index in range(-(-size // PART_BYTES)):
        with scope.contributor_scope(actor, space_id) as spaces:
            part = read_part(spaces.get_readable_keys(space_id), file_id, part_index)
        yield part


class BlobWriter:
    """Stores a file incrementally. Unless an attachment or import claims it, it is erased after a day."""

    def __init__(self, actor: Actor, *, name: str, limit: int, space: UUID | None = None) -> None:
        self._actor, self._name, self._limit = actor, name, limit
        self._buffer, self._size, self._hash = bytearray(), 0, hashlib.sha256()
        with scope.user_scope(actor) as spaces:
            self._file = File(
                space_id=spaces.get_writable_keys(space).space_id,
                author_id=actor.user_id,
                expires_at=now() + UNCLAIMED_UPLOAD_TTL,
            )
            self._file.save(force_insert=True)
            expiry.schedule_expiry_job(self._file.space_id, self._file.expires_at)

    def write(self, data: bytes) -> None:
        self._buffer += data
        if self._size + len(self._buffer) > self._limit:
            raise create_too_large_error(self._limit)
        while len(self._buffer) >= PART_BYTES:
            self._flush_part()

    def _flush_part(self) -> None:
        part = bytes(self._buffer[:PART_BYTES])
        with scope.user_scope(self._actor) as spaces:
            quota.require_storage_quota(self._actor, len(part))
            write_parts(
                spaces.get_writable_keys(self._file.space_id),
                self._file.id,
                part,
                first_part_index=self._size // PART_BYTES,
            )
            File.objects.filter(pk=self._file.pk).update(size=self._size + len(part))
        # The client may be slow to send the next part.
        sql.release_connection()
        self._hash.update(part)
        self._size += len(part)
        del self._buffer[:PART_BYTES]

    def finish_upload(self) -> Upload:
        self._flush_part()
        return Upload(self._file.space_id, self._file.id, self._name, self._size, self._hash.hexdigest())

    def discard_if_unclaimed(self) -> None:
        """Deletes the file unless an attachment or import has claimed it."""
        with scope.user_scope(self._actor):
            File.objects.filter(pk=self._file.pk, state=None).exclude(expires_at=None).delete()


def create_too_large_error(limit: int) -> TooLarge:
    return TooLarge(ErrorCode.FILE_TOO_LARGE, limit=limit // 2**20)


@contextmanager
def store_temporary_upload(
    actor: Actor, data_blocks: Iterable[bytes], *, name: str, limit: int, space: UUID | None = None
) -> Iterator[Upload]:
    """The upload is deleted when the `with` block exits, unless the block has claimed it."""
    writer = BlobWriter(actor, name=name, limit=limit, space=space)
    try:
        for data in data_blocks:
            writer.write(data)
        yield writer.finish_upload()
    finally:
        writer.discard_if_unclaimed()


def copy_upload_to_space(actor: Actor, upload: Upload, space: UUID | None) -> AbstractContextManager[Upload]:
    """A multipart form may specify `space` only after its file has been stored in another space."""
    if space in (None, upload.space_id):
        return nullcontext(upload)
    data_blocks = iter_parts(actor, upload.space_id, upload.id, upload.size)
    return store_temporary_upload(actor, data_blocks, name=upload.name, limit=upload.size, space=space)


class BlobReader(io.RawIOBase):
    """A seekable reader for jobs. Use it outside any scope, since it opens a scope for each part."""

    def __init__(self, space_id: UUID, file_id: UUID, size: int) -> None:
        self._space_id, self._file_id, self._size = space_id, file_id, size
        self._position, self._cached_part = 0, (-1, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("Before the start of the file.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        part_index, start = divmod(self._position, PART_BYTES)
        if self._cached_part[0] != part_index:
            with scope.space_scope(self._space_id) as keys:
                self._cached_part = part_index, read_part(keys, self._file_id, part_index)
        data = self._cached_part[1][start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
