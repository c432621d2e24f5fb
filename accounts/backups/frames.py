"""The backup format: a header, then numbered AES-GCM frames, so that any change, gap or truncation is detected.

The header is `SIGNATURE`, the master key's fingerprint and a salt. A frame is a four-byte length followed by the
ciphertext, whose first plaintext byte is the frame kind.
"""

import os
from collections.abc import Iterator
from itertools import count
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from accounts import master_key
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid

SIGNATURE = b"openclaw-memory backup 1\n"
_MAX_FRAME_BYTES = 2**28
SECTION, ROWS, END = b"s", b"r", b"e"


def _create_cipher(master: master_key.Key, salt: bytes) -> AESGCM:
    return AESGCM(master.derive_subkey(f"backup {salt.hex()}"))


class FrameWriter:
    def __init__(self, file: IO[bytes]) -> None:
        master, salt = master_key.get_current_key(), os.urandom(16)
        self._file, self._cipher, self._frame_indexes = file, _create_cipher(master, salt), count()
        file.write(SIGNATURE + master.fingerprint + salt)

    def write_frame(self, kind: bytes, data: bytes = b"") -> None:
        ciphertext = self._cipher.encrypt(next(self._frame_indexes).to_bytes(12), kind + data, None)
        self._file.writelines([len(ciphertext).to_bytes(4), ciphertext])


def read_frames(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    if file.read(len(SIGNATURE)) != SIGNATURE:
        raise Invalid(ErrorCode.NOT_A_BACKUP)
    if (master := master_key.find_key_by_fingerprint(file.read(16))) is None:
        raise Invalid(ErrorCode.BACKUP_KEY_MISMATCH, location=master_key.describe_location())
    cipher = _create_cipher(master, file.read(16))
    for frame_index in count():
        try:
            plaintext = cipher.decrypt(
                frame_index.to_bytes(12), file.read(min(int.from_bytes(file.read(4)), _MAX_FRAME_BYTES)), None
            )
        except InvalidTag:
            raise Invalid(ErrorCode.BACKUP_DAMAGED) from None
        if plaintext[:1] == END:
            return
        yield plaintext[:1], plaintext[1:]
