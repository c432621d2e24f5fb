"""Fixed reference sentences that calibrate any embedder's similarities.

A cosine of 0.6 is a close match for one model and noise for another, and a space of three chunks has too little data to
distinguish them. A query is therefore also compared with baseline sentences, and with examples of messages that do and
do not depend on earlier conversations.
"""

import json
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from memory.index.snapshot import Floats
from memory.providers import embedder

_SENTENCES: dict[str, list[str]] = json.loads(files(__package__).joinpath("reference.json").read_bytes())


@dataclass(frozen=True)
class ReferenceVectors:
    # The vectors of the baseline sentences: (English, Chinese).
    baseline: tuple[Floats, Floats]
    personal: Floats
    impersonal: Floats
    # The median cosine of two unrelated sentences.
    unrelated_cosine: float

    @property
    def duplicate_threshold(self) -> float:
        """Two texts with a cosine above this value are near-duplicates."""
        return 1 - 0.17 * (1 - self.unrelated_cosine)

    def normalise_cosines(self, cosines: Floats) -> Floats:
        """Rescales `cosines` to 0 for unrelated texts and 1 for identical texts, for any embedder."""
        return (cosines - np.float32(self.unrelated_cosine)) / np.float32(1 - self.unrelated_cosine)


_cache_by_embedder: dict[str, ReferenceVectors] = {}


def get_reference_vectors(
    embedder_name: str, *, timeout_seconds: float = embedder.JOB_TIMEOUT_SECONDS
) -> ReferenceVectors:
    if embedder_name not in _cache_by_embedder:
        rows = embedder.embed_texts(
            [text for group in _SENTENCES.values() for text in group], timeout_seconds=timeout_seconds
        ).rows
        ends = np.cumsum([len(group) for group in _SENTENCES.values()])
        groups = dict(zip(_SENTENCES, np.split(rows, ends[:-1]), strict=True))
        unrelated_cosine = float(np.median(groups["english"] @ groups["english"].T))
        baseline = groups["english"], groups["chinese"]
        _cache_by_embedder[embedder_name] = ReferenceVectors(
            baseline, groups["personal"], groups["impersonal"], unrelated_cosine
        )
    return _cache_by_embedder[embedder_name]
