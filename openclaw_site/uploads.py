"""HTTP uploads and downloads. An upload is encrypted and streamed into Postgres, and is never fully in memory."""

import asyncio
import io
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.core.exceptions import TooManyFilesSent
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler, SkipFile, StopUpload
from django.http import HttpRequest, StreamingHttpResponse, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.utils.http import content_disposition_header
from django.utils.timezone import now

from accounts.error_codes import ErrorCode
from accounts.errors import ApplicationError, Invalid
from accounts.models import User
from accounts.scope import Actor
from memory import blobs
from memory.attachments import files
from memory.blobs import Upload
from memory.transfer import export_archive, imports
from openclaw_site import thread_pool

MAX_BYTES_BY_PATH = dict.fromkeys(["/api/v1/imports", "/imports"], imports.MAX_IMPORT_BYTES)
MAX_BYTES_BY_PATH |= dict.fromkeys(["/api/v1/attachments", "/files"], files.MAX_ATTACHMENT_BYTES)
_READ_TIMEOUT_SECONDS = 60


class RequestBodyStream(io.RawIOBase):
    """A blocking stream through which a worker thread reads a request body from the event loop."""

    def __init__(self, receive: Any) -> None:
        self._receive, self._loop = receive, asyncio.get_running_loop()
        self._buffered, self._has_more = memoryview(b""), True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._has_more and not self._buffered:
            next_message = asyncio.wait_for(self._receive(), _READ_TIMEOUT_SECONDS)
            message = asyncio.run_coroutine_threadsafe(next_message, self._loop).result()
            if message["type"] == "http.disconnect":
                raise ConnectionAbortedError
            self._buffered, self._has_more = memoryview(message.get("body", b"")), message.get("more_body", False)
        size = min(len(buffer), len(self._buffered))
        buffer[:size], self._buffered = self._buffered[:size], self._buffered[size:]
        return size


class EncryptingUploadHandler(FileUploadHandler):
    """Stores an error in `result` for the view to raise, because a form can be parsed before any view runs."""

    chunk_size = 2**18
    request: Any
    result: Upload | ApplicationError | None = None
    _writer: blobs.BlobWriter | None = None

    @contextmanager
    def _capture_error(self) -> Iterator[None]:
        try:
            yield
        except ApplicationError as error:
            self.result = error
            self.upload_interrupted()
            raise StopUpload(connection_reset=True) from error

    def new_file(self, field_name: str, file_name: str, *args: Any, **kwargs: Any) -> None:
        actor = getattr(self.request, "auth", None)
        actor = actor or (Actor.from_user(self.request.user) if isinstance(self.request.user, User) else None)
        if not actor or self.request.path not in MAX_BYTES_BY_PATH:
            raise StopUpload(connection_reset=True)
        if field_name != "file":
            raise SkipFile
        with self._capture_error():
            self._writer = blobs.BlobWriter(actor, name=file_name, limit=MAX_BYTES_BY_PATH[self.request.path])

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        assert self._writer
        with self._capture_error():
            self._writer.write(raw_data)

    def file_complete(self, file_size: int) -> Any:
        if self._writer is None:
            return None
        with self._capture_error():
            self.result = self._writer.finish_upload()
        return UploadedFile(io.BytesIO())

    def upload_interrupted(self) -> None:
        if self._writer:
            self._writer.discard_if_unclaimed()


@contextmanager
def receive_upload(request: HttpRequest, actor: Actor) -> Iterator[Upload]:
    """Yields the request's uploaded file. Its blob is discarded unless the `with` block takes ownership of it."""
    [handler] = request.upload_handlers
    assert isinstance(handler, EncryptingUploadHandler)
    try:
        try:
            request.POST  # noqa: B018  Parses the form.
        except MultiPartParserError, TooManyFilesSent, UnreadablePostError:
            raise Invalid(ErrorCode.MALFORMED_FORM) from None
        if not isinstance(handler.result, Upload):
            raise handler.result or Invalid(ErrorCode.UPLOAD_MISSING)
        yield handler.result
    finally:
        handler.upload_interrupted()


def _create_download_response(
    filename: str, blocks: Iterator[bytes], *, media_type: str = "application/octet-stream", size: int | None = None
) -> StreamingHttpResponse:
    """Always sets `Content-Disposition: attachment`, so that no browser renders the file in this site's origin."""

    async def stream_blocks() -> AsyncIterator[bytes]:
        while (block := await thread_pool.run_in_thread(lambda: next(blocks, None))) is not None:
            yield block

    headers = {
        "Content-Disposition": content_disposition_header(True, "".join(filter(str.isprintable, filename))),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cache-Control": "no-store",
    }
    return StreamingHttpResponse(
        stream_blocks(), media_type, headers=headers | ({} if size is None else {"Content-Length": size})
    )


def create_export_response(actor: Actor) -> StreamingHttpResponse:
    blocks = export_archive.export_user_memory(actor, by=actor.user_id)
    return _create_download_response(f"openclaw-memory-{now():%Y-%m-%d}.zip", blocks, media_type="application/zip")


def create_attachment_response(actor: Actor, attachment_id: UUID) -> StreamingHttpResponse:
    file, blocks = files.stream_original_file(actor, attachment_id=attachment_id)
    return _create_download_response(file.name or "file", blocks, size=file.size)
