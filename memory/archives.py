"""Opens ZIP archives with limits on entry count, size and compression ratio."""

import io
import zipfile
import zlib
from typing import IO, Any

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
MAX_ENTRIES = 200_000
_MAX_DIRECTORY_BYTES = 32 * 2**20
# Real exports have a compression ratio of about 10.
_MAX_COMPRESSION_RATIO, _RATIO_CHECK_MIN_BYTES = 300, 20 * 2**20


class _SizeLimitedReader(io.RawIOBase):
    """zipfile reads the central directory in one call, so an oversized directory is rejected before it is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        if size > _MAX_DIRECTORY_BYTES:
            raise Invalid(ErrorCode.ZIP_TOO_MANY_ENTRIES, limit=MAX_ENTRIES)
        return self._file.read(size)


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    limited_reader: Any = _SizeLimitedReader(file)
    try:
        archive = zipfile.ZipFile(limited_reader)
    except (*CORRUPTION_ERRORS, ValueError, OSError):
        raise Invalid(ErrorCode.ZIP_DAMAGED) from None
    if len(archive.filelist) > MAX_ENTRIES:
        raise Invalid(ErrorCode.ZIP_TOO_MANY_ENTRIES, limit=MAX_ENTRIES)
    return archive


def validate_entries(entries: list[zipfile.ZipInfo], max_bytes: int) -> None:
    """Checking declared sizes is sufficient: zipfile never returns more than an entry's `file_size`."""
    uncompressed_bytes = sum(entry.file_size for entry in entries)
    if uncompressed_bytes > max_bytes:
        raise Invalid(ErrorCode.ZIP_TOO_LARGE, limit=max_bytes // 2**20)
    if uncompressed_bytes > max(
        _RATIO_CHECK_MIN_BYTES, _MAX_COMPRESSION_RATIO * sum(entry.compress_size for entry in entries)
    ):
        raise Invalid(ErrorCode.ZIP_RATIO_TOO_HIGH, limit=_MAX_COMPRESSION_RATIO)
    if any(entry.flag_bits & 1 for entry in entries):
        raise Invalid(ErrorCode.ZIP_ENCRYPTED)
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise Invalid(ErrorCode.ZIP_COMPRESSION_UNSUPPORTED)
