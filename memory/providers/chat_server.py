"""The chat model's server: the one set in the environment, or else the one that an administrator configured."""

import time
from functools import lru_cache

from django.conf import settings
from django.db import transaction
from pydantic import BaseModel, Field

from accounts import administration, installation
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict
from accounts.scope import Actor

# How long other processes may continue to use the previous server after a change.
_CACHE_SECONDS = 2


class Server(BaseModel, frozen=True):
    url: str = Field(pattern=r"^https?://\S+$", max_length=2000)
    model: str = Field(min_length=1, max_length=255)
    key: str = Field("", pattern=r"^[!-~]*$", max_length=4000, repr=False)


@lru_cache(maxsize=1)
def _load_stored_server(cache_period: int) -> Server | None:
    row, keys = installation.load_installation_with_keys()
    return Server.model_validate_json(row.decrypt_field(keys, "chat_model")) if row.chat_model else None


def get_current_server() -> Server | None:
    if settings.LLM_URL:
        return Server.model_construct(url=settings.LLM_URL, model=settings.LLM_MODEL, key=settings.LLM_KEY)
    return _load_stored_server(int(time.monotonic() // _CACHE_SECONDS))


def set_server(actor: Actor, server: Server | None) -> None:
    administration.require_administrator(actor)
    if settings.LLM_URL:
        raise Conflict(ErrorCode.MODEL_SET_BY_ENVIRONMENT)
    with transaction.atomic():
        row, keys = installation.load_installation_with_keys()
        row.chat_model = row.encrypt_value(keys, "chat_model", row.id, server.model_dump_json()) if server else None
        row.save(update_fields=["chat_model"])
    _load_stored_server.cache_clear()
