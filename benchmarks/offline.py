"""The product's own index and signals for a history, built in this process, with no server."""

from dataclasses import dataclass
from datetime import datetime
from uuid import NAMESPACE_OID, UUID, uuid5

import numpy as np

from accounts.keys import KeyMaterial, SpaceKeys
from benchmarks.histories import History
from benchmarks.scoring import Result
from memory.index import entries
from memory.index.item_features import IndexItem
from memory.index.snapshot import HEADER, Snapshot, quantise_vectors
from memory.models import Role
from memory.retrieval import matching, query, signals
from memory.retrieval.matching import MatchStatistics
from memory.retrieval.query import Query
from memory.retrieval.signals import Candidates
from memory.text.chunking import split_into_chunks
from memory.text.filler import is_filler


@dataclass(frozen=True)
class PreparedQuery:
    query: Query
    scale: MatchStatistics
    candidates: Candidates


class OfflineIndex:
    def __init__(self, history: History) -> None:
        self.history = history
        self.contents = {message.id: message.content for message in history.messages}
        self.keys = SpaceKeys(UUID(int=0), KeyMaterial(lookup=bytes(32), index=bytes(32), content={0: bytes(32)}))
        chunks = [
            (m, text) for m in history.messages if not is_filler(m.content) for text in split_into_chunks(m.content)
        ]
        # The upper 64 bits of a chunk's id are its row index.
        self.results: list[Result] = [(text, [message.id]) for message, text in chunks]
        items = [
            IndexItem(
                UUID(int=row_index << 64),
                "chunk_id",
                text,
                m.name,
                Role(m.role),
                uuid5(NAMESPACE_OID, m.session),
                datetime.fromisoformat(m.at),
                row_index,
                None,
            )
            for row_index, (m, text) in enumerate(chunks)
        ]
        prepared = entries.prepare_entries(self.keys, items, embed=True)
        headers = [
            (
                entry.item.id.bytes,
                row_index,
                entry.item.thread.int >> 65,
                entry.item.at.timestamp(),
                row_index,
                entry.tokens,
                entry.traits,
                np.inf,
                np.inf,
                len(entry.terms) // 4,
                True,
            )
            for row_index, entry in enumerate(prepared)
        ]
        terms = np.frombuffer(b"".join(entry.terms for entry in prepared), "<u4")
        vectors = quantise_vectors(np.array([entry.vector.to_numpy() for entry in prepared]))
        self.index = Snapshot().append_rows(np.array(headers, HEADER), terms, vectors)

    def prepare_query(self, text: str, at: str) -> PreparedQuery:
        parsed_query = query.parse_query(text, at=datetime.fromisoformat(at), user_id=0)
        [matches], scale = matching.match_query([(self.keys, self.index)], parsed_query)
        return PreparedQuery(
            parsed_query, scale, signals.compute_signals(matches, scale, parsed_query, self.index.present)
        )
