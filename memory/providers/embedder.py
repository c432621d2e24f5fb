"""Computes text embeddings with the built-in model or the configured endpoint."""

from dataclasses import dataclass

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from accounts import sql
from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText
from memory.providers import builtin_embedder, connection
from memory.providers.connection import BadResponse

_MAX_BATCH_SIZE = 32
# Batch size by (URL, model), for servers with a lower limit. DashScope accepts 10.
_batch_sizes: dict[tuple[str, str], int] = {}
JOB_TIMEOUT_SECONDS = 60.0


@dataclass(frozen=True)
class Vectors:
    # The model name and dimension count. Vectors of different embedders are never compared.
    embedder: str
    # One unit vector per text.
    rows: NDArray[np.float32]


def get_model_name() -> str:
    return settings.EMBEDDING_MODEL if settings.EMBEDDING_URL else builtin_embedder.NAME


def get_embedder_id(dimension_count: int) -> str:
    return f"{get_model_name()}/{dimension_count}"


def embed_texts(texts: list[str], *, timeout_seconds: float = JOB_TIMEOUT_SECONDS) -> Vectors:
    """Raises `ProviderUnavailable` or `BadResponse` if the embedder fails."""
    indexes = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    rows = (
        _embed_remotely(list(indexes), timeout_seconds)
        if settings.EMBEDDING_URL
        else builtin_embedder.embed_texts(list(indexes))
    )
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    if len(rows) != len(indexes) or not (np.isfinite(norms).all() and norms.all()):
        raise BadResponse(ErrorCode.INVALID_VECTORS)
    return Vectors(get_embedder_id(rows.shape[1]), (rows / norms)[[indexes[text] for text in texts]])


def _embed_remotely(texts: list[str], timeout_seconds: float) -> NDArray[np.float32]:
    sql.release_connection()
    server, rows = (settings.EMBEDDING_URL, settings.EMBEDDING_MODEL), list[NDArray[np.float32]]()
    batch_size, start = _batch_sizes.get(server, _MAX_BATCH_SIZE), 0
    while batch := texts[start : start + batch_size]:
        try:
            rows.append(_request_vectors(batch, timeout_seconds))
        except BadResponse as error:
            if len(batch) == 1 or not error.server_message:
                raise
            batch_size = len(batch) // 2
        else:
            start += len(batch)
    # Cached only after success, because one invalid text is rejected at every batch size.
    _batch_sizes[server] = min(batch_size, _batch_sizes.get(server, _MAX_BATCH_SIZE))
    if len({batch.shape[1] for batch in rows}) > 1:
        raise BadResponse(ErrorCode.INVALID_VECTORS)
    return np.concatenate(rows)


def _request_vectors(texts: list[str], timeout_seconds: float) -> NDArray[np.float32]:
    with connection.translate_errors(ErrorText(ErrorCode.EMBEDDER_NAME), "OPENCLAW_EMBEDDING"):
        response = connection.get_client(settings.EMBEDDING_URL, settings.EMBEDDING_KEY).embeddings.create(
            model=settings.EMBEDDING_MODEL,
            input=texts,
            encoding_format="float",
            timeout=connection.build_timeout(timeout_seconds),
        )
        rows = [item.embedding for item in sorted(response.data, key=lambda item: item.index or 0)]
        return np.array(rows, dtype=np.float32).reshape(len(rows), -1)
