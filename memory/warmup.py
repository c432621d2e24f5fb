"""Preloads slow dependencies before a process reports that it is ready."""

import gc
from contextlib import suppress

from django.conf import settings

from accounts import sql
from memory.providers import chat_server, connection, embedder
from memory.retrieval import reference
from memory.text import terms


def preload_dependencies(*, embedding: bool, chat: bool) -> None:
    if embedding:
        terms.extract_terms("记忆")
        if settings.EMBEDDING_URL:
            connection.get_client(settings.EMBEDDING_URL, settings.EMBEDDING_KEY).embeddings  # noqa: B018
        else:
            with suppress(connection.ProviderUnavailable):
                embedder_name = embedder.embed_texts(["memory"]).embedder
                if chat:
                    reference.get_reference_vectors(embedder_name)
    if chat and (server := chat_server.get_current_server()):
        connection.get_async_client(server.url, server.key).chat.completions  # noqa: B018
        connection.get_http_client()
    sql.release_connection()
    # Excludes the loaded modules from garbage collection: traversing them would stall a request for 50 ms.
    gc.freeze()
