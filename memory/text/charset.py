"""Detects the character encoding of a text file."""

import chardet

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252"]


def detect_encoding(data: bytes) -> str | None:
    """Returns None if `data` is not text. `data` may be a prefix of the file."""
    detection = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return detection["encoding"]
