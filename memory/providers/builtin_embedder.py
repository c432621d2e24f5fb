"""The embedding model that runs in this process, on ONNX Runtime in int8, with no PyTorch."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from accounts.error_codes import ErrorCode
from memory.providers.connection import ProviderUnavailable

REPOSITORY = "ibm-granite/granite-embedding-107m-multilingual"
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
NAME = f"{REPOSITORY.partition('/')[2]}@{REVISION[:8]}"
DIMENSION_COUNT = 384
VOCABULARY_FILE, WORD_VECTORS_FILE, LAYERS_FILE = "sentencepiece.bpe.model", "words.npy", "layers.onnx"

_START_TOKEN_ID, _END_TOKEN_ID, _UNKNOWN_TOKEN_ID = 0, 2, 3
_MAX_TOKENS = 254
# One text per core is faster than parallelising a single text across cores.
_THREAD_COUNT = min(os.cpu_count() or 1, 4)
_load_lock = threading.Lock()


def get_model_directory() -> Path:
    return Path(settings.CACHE_DIR) / NAME


@cache
def _load_model() -> tuple[Any, NDArray[np.void], Any]:
    if not get_model_directory().exists():
        raise ProviderUnavailable(ErrorCode.EMBEDDER_NOT_DOWNLOADED)
    # Official builds send telemetry to Microsoft unless this is set before the import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import sentencepiece

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return (
        sentencepiece.SentencePieceProcessor(model_file=str(get_model_directory() / VOCABULARY_FILE)),
        # 90% of the model's size. Memory-mapped, so processes share it and only the rows in use are read.
        np.asarray(np.load(get_model_directory() / WORD_VECTORS_FILE, mmap_mode="r")),
        onnxruntime.InferenceSession(get_model_directory() / LAYERS_FILE, options, providers=["CPUExecutionProvider"]),
    )


def embed_texts(texts: list[str]) -> NDArray[np.float32]:
    with _load_lock:
        tokeniser, word_vectors, encoder = _load_model()

    # One text per inference: there is no padding, and a vector does not depend on the other texts in the batch.
    def embed_text(text: str) -> Any:
        # The model's ids are SentencePiece's, offset by 1 because of its padding token.
        token_ids = [
            _START_TOKEN_ID,
            *(n + 1 if n else _UNKNOWN_TOKEN_ID for n in tokeniser.encode(text)[:_MAX_TOKENS]),
            _END_TOKEN_ID,
        ]
        rows = word_vectors.take(token_ids)
        return encoder.run(None, {"words": (rows["values"] * rows["scale"][:, None])[None]})[0].ravel()

    if len(texts) == 1:
        return np.array([embed_text(texts[0])])
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        return np.array(list(pool.map(embed_text, texts)))
