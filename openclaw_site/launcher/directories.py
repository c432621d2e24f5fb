"""The embedded servers' private directories, their passwords, and the OS user that they run as."""

import fcntl
import hashlib
import hmac
import os
import pwd
import secrets
import stat
from pathlib import Path
from typing import Any

from accounts.errors import CannotStart
from accounts.files import open_lock_file
from openclaw_site.config import Config


def get_server_user_options() -> dict[str, Any]:
    """Returns `subprocess` options that drop root privileges, which Postgres rejects and Valkey does not need."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def ensure_private_directory(directory: Path) -> Path:
    """Creates `directory` with mode 0700 for the servers' user. If it exists, checks its type and owner."""
    owner = get_server_user_options()
    try:
        directory.mkdir(mode=0o700)
        if owner:
            os.chown(directory, owner["user"], owner["group"])
    except FileExistsError:
        pass
    file_status = directory.lstat()
    if not stat.S_ISDIR(file_status.st_mode) or file_status.st_uid != owner.get("user", os.geteuid()):
        raise CannotStart(f"{directory} belongs to another user. Run as the user who created this installation.")
    return directory


def create_data_directory(config: Config) -> None:
    try:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except FileExistsError, NotADirectoryError:
        raise CannotStart(f"OPENCLAW_DATA_DIR ({config.data_dir}) is not a directory.") from None


def derive_password(config: Config, purpose: str) -> str:
    create_data_directory(config)
    with open_lock_file(config.data_dir / "server-secret") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not (secret := file.read()):
            file.write(secret := secrets.token_hex(32))
            file.flush()
            os.fsync(file)
    return hmac.new(secret.encode(), purpose.encode(), hashlib.sha256).hexdigest()


def get_socket_directory(config: Config) -> Path:
    """It is under /tmp, because a socket path is limited to about 100 bytes and `data_dir` may be longer."""
    return Path("/tmp") / f"openclaw-{derive_password(config, f'sockets of {config.data_dir}')[:16]}"
