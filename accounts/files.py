"""Files that only their owner can read."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid


@contextmanager
def open_lock_file(path: Path) -> Iterator[IO[str]]:
    """Opens a file for `flock`. The operating system releases the lock however the process exits."""
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
        yield file


def has_prefix(path: Path, prefix: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


@contextmanager
def write_atomically(path: Path, *, may_replace: Callable[[Path], bool]) -> Iterator[IO[bytes]]:
    """An existing file at `path` must be empty or satisfy `may_replace`, which recognises files that we wrote."""
    if path.is_dir() or not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Invalid(ErrorCode.OUTPUT_NOT_A_FILE, path=path)
    if path.exists() and path.stat().st_size and not may_replace(path):
        raise Invalid(ErrorCode.OUTPUT_FILE_EXISTS, path=path)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        try:
            yield file
            file.flush()
            os.fsync(file)
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)
    os.fsync(directory_fd := os.open(path.parent, os.O_RDONLY))
    os.close(directory_fd)
