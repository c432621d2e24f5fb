"""A parsed query: its terms, its date periods and its embedding."""

import hashlib
import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings

from memory import timing
from memory.index.snapshot import Floats
from memory.providers import builtin_embedder, embedder
from memory.providers.connection import BadResponse, ProviderUnavailable
from memory.retrieval import reference
from memory.retrieval.reference import ReferenceVectors
from memory.text import dates, secrets, terms, tokens
from memory.text.periods import Period

_MAX_QUERY_TOKENS = 300
_MAX_PERIODS = 4
# After this timeout, the search uses keywords only.
_EMBEDDER_TIMEOUT_SECONDS = 3
_MAX_CACHED_EMBEDDINGS = 4096


@dataclass(frozen=True)
class QueryEmbedding:
    embedder: str
    vector: Floats
    reference: ReferenceVectors


@dataclass(frozen=True)
class Query:
    user_id: int
    text: str
    # The time of the query, in the user's time zone.
    at: datetime
    terms: list[str]
    periods: list[Period]
    # The embedder's name and dimension, required to read the index. None while a remote embedder is unavailable.
    embedder: tuple[str, int] | None
    _embedding_future: Future[QueryEmbedding | None]

    @property
    def embedding(self) -> QueryEmbedding | None:
        """None while the embedder is unavailable."""
        return self._embedding_future.result()

    @property
    def duplicate_threshold(self) -> float | None:
        return self.embedding.reference.duplicate_threshold if self.embedding else None


# Keyed by user id, so that response time cannot reveal another user's queries.
_embedding_cache: OrderedDict[tuple[int, str, bytes], QueryEmbedding] = OrderedDict()
_cache_lock = threading.Lock()
_embedding_executor = ThreadPoolExecutor(4, thread_name_prefix="query")


def parse_query(text: str, *, at: datetime, user_id: int) -> Query:
    text = tokens.truncate_middle(text, _MAX_QUERY_TOKENS)
    query_terms = list(dict.fromkeys(terms.extract_terms(text)))
    # Redacted because `text` can be sent to a remote embedder or to the memory model.
    text = secrets.redact_values(text, [secret.value for secret in secrets.find_secrets(text)])
    if settings.EMBEDDING_URL:
        # Waits for the remote call here, because it must not run inside a transaction.
        embedding, future = _embed_query(text, user_id), Future[QueryEmbedding | None]()
        future.set_result(embedding)
        identity = (embedding.embedder, len(embedding.vector)) if embedding else None
    else:
        # The built-in embedder runs in another thread while the caller reads the index and matches keywords.
        future = _embedding_executor.submit(_embed_query, text, user_id)
        identity = embedder.get_embedder_id(builtin_embedder.DIMENSION_COUNT), builtin_embedder.DIMENSION_COUNT
    periods = dates.find_periods(text, at)[:_MAX_PERIODS]
    return Query(user_id, text, at, query_terms, periods, identity, future)


def _embed_query(text: str, user_id: int) -> QueryEmbedding | None:
    key = user_id, embedder.get_model_name(), hashlib.sha256(text.encode()).digest()
    with _cache_lock:
        if key in _embedding_cache:
            _embedding_cache.move_to_end(key)
            return _embedding_cache[key]
    try:
        with timing.EMBED.time():
            vectors = embedder.embed_texts([text], timeout_seconds=_EMBEDDER_TIMEOUT_SECONDS)
        embedding = QueryEmbedding(
            vectors.embedder, vectors.rows[0], reference.get_reference_vectors(vectors.embedder, timeout_seconds=10)
        )
    except ProviderUnavailable, BadResponse:
        return None
    with _cache_lock:
        _embedding_cache[key] = embedding
        if len(_embedding_cache) > _MAX_CACHED_EMBEDDINGS:
            _embedding_cache.popitem(last=False)
    return embedding
