"""Parses a file in a subprocess, so that a parser crash, hang or memory exhaustion does not affect the worker.

The bytes are passed through a pipe and never written to disk. The subprocess has none of the server's settings.
"""

import base64
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from pydantic import BaseModel

from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, Invalid, serialize_errors
from memory.attachments import formats

# Per-job limits. A long file is parsed over several jobs, so that it does not block other users' files.
_SLICE_SECONDS, _SLICE_CHARACTERS = 15, 1_000_000
_TIMEOUT_SECONDS, _MEMORY_LIMIT_BYTES = 120, 4 * 2**30


class _ReadRequest(BaseModel):
    name: str
    first: int
    thumbnail: bool


class ReadResult(BaseModel):
    pages: list[tuple[int, str]] = []
    more: bool = False
    # A base64-encoded JPEG.
    thumbnail: str = ""
    # The output of `serialize_errors`.
    error: str = ""


def read_file_in_subprocess(name: str, data: bytes, *, first: int = 0, thumbnail: bool = False) -> ReadResult:
    request_json = _ReadRequest(name=name, first=first, thumbnail=thumbnail).model_dump_json().encode()
    environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=request_json + b"\n" + data,
            env=environment,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return ReadResult(error=serialize_errors(ErrorText(ErrorCode.PAGE_TIMEOUT, limit=_TIMEOUT_SECONDS)))
    except subprocess.CalledProcessError:
        return ReadResult(error=serialize_errors(ErrorText(ErrorCode.FILE_UNREADABLE)))
    return ReadResult.model_validate_json(process.stdout.splitlines()[-1])


def _handle_read_request(request: _ReadRequest, data: bytes) -> ReadResult:
    if request.thumbnail:
        return ReadResult(thumbnail=base64.b64encode(formats.create_thumbnail(data)).decode())
    pages, result, character_count = formats.split_into_pages(request.name, data)[request.first :], ReadResult(), 0
    deadline = time.monotonic() + _SLICE_SECONDS
    for number, read_text in pages:
        result.pages.append((number, read_text().encode(errors="replace").decode()))
        if (
            character_count := character_count + len(result.pages[-1][1])
        ) > _SLICE_CHARACTERS or time.monotonic() > deadline:
            break
    result.more = len(result.pages) < len(pages)
    return result


if __name__ == "__main__":
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES))
    try:
        result = _handle_read_request(
            _ReadRequest.model_validate_json(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
        )
    except Invalid as error:
        result = ReadResult(error=serialize_errors(error.detail))
    sys.stdout.buffer.write(b"\n" + result.model_dump_json().encode())
