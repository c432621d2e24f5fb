"""The current master key, the retired master keys, and their storage.

They are never stored in the data directory, so a copy of that directory cannot be decrypted.
"""

import base64
import fcntl
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from django.conf import settings

from accounts.error_codes import ErrorCode
from accounts.errors import CannotStart, Invalid
from accounts.files import open_lock_file, write_atomically

MIN_LENGTH = 32
# A running process loads a new key within this interval.
CACHE_TTL_SECONDS = 2
_KEYRING_ENTRY = ("openclaw-memory", "master-key")
_LOCKED_PREFIX, _RETIRED_SEPARATOR = b"locked-with-scrypt ", b"\nretired "
_thread_state = threading.local()


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    def derive_subkey(self, purpose: str) -> bytes:
        return _derive_key(self.secret, purpose)

    @property
    def fingerprint(self) -> bytes:
        return self.derive_subkey("fingerprint")[:16]


@cache
def _derive_key(secret: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), length=32, salt=None, info=purpose.encode()).derive(secret)


def generate_key() -> Key:
    return Key(secrets.token_urlsafe(32).encode())


def _get_key_path() -> Path:
    return settings.MASTER_KEY_FILE or platformdirs.user_config_path("openclaw-memory") / "master.key"


def get_sibling_path(suffix: str) -> Path:
    """Returns the key file's path with `suffix` appended, whether or not the key file exists."""
    return _get_key_path().with_name(_get_key_path().name + suffix)


def reject_key_file_path(path: Path) -> None:
    """A file written at the key file's path would replace the master key, even one stored in the keyring."""
    if path.resolve() == _get_key_path().resolve():
        raise Invalid(ErrorCode.OUTPUT_IS_MASTER_KEY, path=path)


@contextmanager
def lock_keys() -> Iterator[None]:
    """Takes a reentrant, exclusive inter-process lock on the stored keys, and clears the key cache."""
    if getattr(_thread_state, "holds_lock", False):
        yield
        return
    _get_key_path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_lock_file(get_sibling_path(".lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _load_keys.cache_clear()
        _thread_state.holds_lock = True
        try:
            yield
        finally:
            _thread_state.holds_lock = False


def _is_stored_in_file() -> bool:
    return bool(settings.MASTER_KEY_FILE) or _get_key_path().exists()


def _read_stored_keys() -> bytes | None:
    if settings.MASTER_KEY:
        return str(settings.MASTER_KEY).encode().strip()
    if _is_stored_in_file():
        return _get_key_path().read_bytes().strip() if _get_key_path().exists() else None
    import keyring  # Slow to import, and not needed when the key is in a file.

    try:
        return (keyring.get_password(*_KEYRING_ENTRY) or "").encode() or None
    except keyring.errors.NoKeyringError:
        return None
    except keyring.errors.KeyringError as error:
        raise CannotStart("The system keyring is locked. Unlock it, or set OPENCLAW_MASTER_KEY_FILE.") from error


def describe_location() -> str:
    return (
        "OPENCLAW_MASTER_KEY"
        if settings.MASTER_KEY
        else str(_get_key_path())
        if _is_stored_in_file()
        else "the system keyring"
    )


def is_locked() -> bool:
    return (_read_stored_keys() or b"").startswith(_LOCKED_PREFIX)


def describe_protection() -> str:
    if is_locked():
        return f"in {describe_location()}, locked by a passphrase"
    if settings.MASTER_KEY:
        return "supplied as a secret"
    if _is_stored_in_file():
        return (
            f"in {describe_location()}, unlocked: a thief with this disk could read everything."
            f" `lock_key` sets a passphrase"
        )
    return "in the system keyring"


@lru_cache(maxsize=2)
def _create_passphrase_cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(passphrase.encode()))


def _decrypt_stored_keys(stored: bytes) -> bytes:
    if not stored.startswith(_LOCKED_PREFIX):
        return stored
    try:
        data = base64.b64decode(stored.removeprefix(_LOCKED_PREFIX))
        return _create_passphrase_cipher(settings.MASTER_PASSPHRASE, data[:16]).decrypt(data[16:28], data[28:], None)
    except InvalidTag, ValueError:
        raise CannotStart("The master key is locked, and OPENCLAW_MASTER_PASSPHRASE is missing or wrong.") from None


def require_writable() -> None:
    if settings.MASTER_KEY or (_is_stored_in_file() and not os.access(_get_key_path().parent, os.W_OK)):
        raise CannotStart(
            f"The master key in {describe_location()} cannot be changed from here."
            f" Put a new key there, with the old one on"
            " a second line after the word 'retired', restart, and run rotate_keys. To purge, then drop that line."
        )


def add_key() -> None:
    """Generates a new current key and retires the existing keys."""
    with lock_keys():
        _store_keys([generate_key(), *get_all_keys()], settings.MASTER_PASSPHRASE if is_locked() else "")


def drop_retired_keys() -> None:
    with lock_keys():
        _store_keys([get_current_key()], settings.MASTER_PASSPHRASE if is_locked() else "")


def set_passphrase(passphrase: str) -> None:
    with lock_keys():
        _store_keys(get_all_keys(), passphrase)


def _store_keys(keys: list[Key], passphrase: str) -> None:
    """`keys` is the current key, then retired ones. The caller holds `lock_keys`."""
    serialized = _RETIRED_SEPARATOR.join(key.secret for key in keys)
    if passphrase:
        salt, nonce = os.urandom(16), os.urandom(12)
        serialized = _LOCKED_PREFIX + base64.b64encode(
            salt + nonce + _create_passphrase_cipher(passphrase, salt).encrypt(nonce, serialized, None)
        )
    if _is_stored_in_file() or not _write_to_keyring(serialized):
        with write_atomically(_get_key_path(), may_replace=lambda _: True) as file:
            file.write(serialized + b"\n")
    _load_keys.cache_clear()


def _write_to_keyring(serialized: bytes) -> bool:
    import keyring

    try:
        keyring.set_password(*_KEYRING_ENTRY, serialized.decode())
    except keyring.errors.NoKeyringError:
        return False
    return True


def create_key_if_missing() -> None:
    if _read_stored_keys() is None:
        with lock_keys():
            if _read_stored_keys() is None:
                _store_keys([generate_key()], settings.MASTER_PASSPHRASE)


@lru_cache(maxsize=1)
def _load_keys(cache_period: int) -> list[Key]:
    if (stored := _read_stored_keys()) is None:
        searched_locations = (
            str(_get_key_path()) if settings.MASTER_KEY_FILE else f"the system keyring or {_get_key_path()}"
        )
        raise CannotStart(
            f"The master key is missing: it is not in {searched_locations}."
            " The stored memories cannot be read without it."
            " Put it back, or save the recovery key in a file and point OPENCLAW_MASTER_KEY_FILE at that."
        )
    keys = [Key(secret.strip()) for secret in _decrypt_stored_keys(stored).split(_RETIRED_SEPARATOR)]
    if len(keys[0].secret) < MIN_LENGTH:
        raise CannotStart(f"The master key in {describe_location()} is shorter than {MIN_LENGTH} characters.")
    return keys


def get_all_keys() -> list[Key]:
    """Returns the current key, followed by the retired keys."""
    return _load_keys(int(time.monotonic() // CACHE_TTL_SECONDS))


def get_current_key() -> Key:
    return get_all_keys()[0]


def find_key_by_fingerprint(fingerprint: bytes) -> Key | None:
    if all(key.fingerprint != fingerprint for key in get_all_keys()):
        _load_keys.cache_clear()
    return next((key for key in get_all_keys() if key.fingerprint == fingerprint), None)


def export_recovery_key() -> str:
    return _RETIRED_SEPARATOR.join(key.secret for key in get_all_keys()).decode(errors="backslashreplace")


def derive_django_secret() -> str:
    return get_current_key().derive_subkey("django").hex()
