"""The operator's settings, read from OPENCLAW_* variables. An invalid value or misspelt name aborts start-up."""

import difflib
import os
import socket
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
import psutil
from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from accounts.errors import CannotStart

_ENV_PREFIX = "OPENCLAW_"
_AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
_HttpUrl = Annotated[str, Field(pattern=r"^(https?://\S+)?$")]


def _get_default_directory(root_directory: str, user_directory: Path) -> Path:
    # As root, Postgres runs as another user, who cannot access root's home directory.
    return Path(root_directory) if os.geteuid() == 0 else user_directory


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_ENV_PREFIX, env_ignore_empty=True)

    data_dir: _AbsolutePath = _get_default_directory(
        "/var/lib/openclaw-memory", platformdirs.user_data_path("openclaw-memory") / "data"
    )
    cache_dir: _AbsolutePath = _get_default_directory(
        "/var/cache/openclaw-memory", platformdirs.user_cache_path("openclaw-memory")
    )
    master_key_file: _AbsolutePath | None = None
    master_key: str = Field("", repr=False)
    master_passphrase: str = Field("", repr=False)
    secrets_dir: str = ""
    backup_dir: _AbsolutePath | None = None
    backup_every_hours: float = Field(24, ge=0, le=10**6)
    backup_keep_days: float = Field(7, gt=0, le=36_500)
    lan: bool = False
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    allowed_hosts: str = ""
    public_url: str = Field("", pattern=r"^(https?://[^\s/?#@]+/?)?$")
    database_url: str = Field("", pattern=r"^(postgres(ql)?://\S+)?$")
    database_owner_url: str = Field("", pattern=r"^(postgres(ql)?://\S+)?$")
    broker_url: str = Field("", pattern=r"^((rediss?|unix)://\S+)?$")
    llm_url: _HttpUrl = ""
    llm_key: str = ""
    llm_model: str = ""
    llm_timeout: float = Field(180, gt=0)
    memory_model: str = ""
    vision_model: str = ""
    model_window: int | None = Field(None, ge=4096)
    embedding_url: _HttpUrl = ""
    embedding_key: str = ""
    embedding_model: str = Field("", max_length=255)
    context_facts: int = Field(8, ge=0, le=100)
    recall_gate: Literal["relevance", "triggers", "model"] = "relevance"
    rerank: bool = False
    index_cache_mb: int = Field(512, ge=1)
    merge_every_hours: float = Field(168, ge=0, le=10**6)
    merge_within_days: float = Field(7, gt=0, le=36_500)
    merge_similarity: float = Field(0.9, gt=0, le=1)
    decay_every_hours: float = Field(24, ge=0, le=10**6)
    decay_after_days: float = Field(60, gt=0, le=36_500)
    decay_below_uses: int = Field(3, ge=1)
    expire_every_hours: float = Field(24, gt=0, le=10**6)
    moderate_private: bool = False
    flagged_words: str = ""
    rate_limit: int = Field(6000, ge=1)
    log_requests: bool = False

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        for server in ("llm", "embedding"):
            if bool(getattr(self, f"{server}_url")) != bool(getattr(self, f"{server}_model")):
                raise ValueError(
                    f"set both {_get_variable_name(server)}_URL and {_get_variable_name(server)}_MODEL, or neither"
                )
        if self.master_key_file and self.master_key_file.is_relative_to(self.data_dir):
            raise ValueError(
                "OPENCLAW_MASTER_KEY_FILE must be outside OPENCLAW_DATA_DIR, or a copy of the data holds its key"
            )
        if self.lan and "host" not in self.model_fields_set:
            self.host = "0.0.0.0"
        return self

    @property
    def address(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.lan else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def public_address(self) -> str:
        """The base URL at which browsers reach the server."""
        lan_addresses = self.lan and self.host == "0.0.0.0" and list_lan_addresses()
        return self.public_url.rstrip("/") or (
            f"https://{lan_addresses[0]}:{self.port}" if lan_addresses else self.address
        )


def list_lan_addresses() -> list[str]:
    """Returns this machine's non-loopback IPv4 addresses, with those in 192.168.0.0/16 first."""
    addresses = [
        entry.address
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family == socket.AF_INET
    ]
    return sorted(
        (address for address in addresses if not address.startswith("127.")),
        key=lambda address: (not address.startswith("192.168."), address),
    )


def list_own_hosts() -> list[str]:
    """Returns this machine's addresses and host names, in the format of a `Host` header."""
    addresses = [entry for entries in psutil.net_if_addrs().values() for entry in entries]
    ipv6 = [f"[{entry.address.partition('%')[0]}]" for entry in addresses if entry.family == socket.AF_INET6]
    short_name = (hostname := socket.gethostname()).partition(".")[0]
    return [*list_lan_addresses(), *ipv6, hostname, short_name, f"{short_name}.local"]


def _get_variable_name(field: object) -> str:
    return f"{_ENV_PREFIX}{field}".upper()


def load_config() -> Config:
    # Other programs use this prefix too, so only a close match to a setting's name is an error.
    for name in os.environ:
        field = name.removeprefix(_ENV_PREFIX).lower()
        if name.startswith(_ENV_PREFIX) and field not in Config.model_fields:
            for suggestion in difflib.get_close_matches(field, Config.model_fields, n=1, cutoff=0.8):
                raise CannotStart(f"{name} is not a setting. Did you mean {_get_variable_name(suggestion)}?")
    try:
        return Config(_secrets_dir=[*filter(None, os.environ.get("OPENCLAW_SECRETS_DIR", "").split(":"))] or None)
    except ValidationError as error:
        error_messages = [
            ": ".join([*map(_get_variable_name, detail["loc"]), detail["msg"].removeprefix("Value error, ")])
            for detail in error.errors()
        ]
        raise CannotStart("\n".join(error_messages)) from None
