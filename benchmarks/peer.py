"""mem0 with the same embedder, its pgvector store, no language model and no telemetry.

Its virtual environment and database are kept in the cache directory, because both are slow to build.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.histories import Message
from memory.providers import builtin_embedder
from openclaw_site.config import Config
from openclaw_site.launcher import directories, postgres

_CACHE_DIRECTORY = Config().cache_dir / "mem0"
_PYTHON = _CACHE_DIRECTORY / "environment/bin/python"
_PACKAGES = ["mem0ai[nlp]==2.2.1", "sentence-transformers", "psycopg[binary,pool]"]


def _install_mem0() -> None:
    if (_CACHE_DIRECTORY / "installed").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", _CACHE_DIRECTORY / "environment"], check=True)
    for packages in (["torch==2.13.0"], _PACKAGES):
        subprocess.run([_PYTHON, "-m", "pip", "install", *packages], check=True, stdout=sys.stderr)
    # mem0's keyword search needs this spaCy model, which is not on PyPI.
    model = ["micromamba", "create", "-y", "--no-deps", "-c", "conda-forge", "spacy-model-en_core_web_sm"]
    subprocess.run([*model, "-p", _CACHE_DIRECTORY / "spacy"], check=True, stdout=sys.stderr)
    for directory in (_CACHE_DIRECTORY / "spacy").glob("en_core_web_sm*"):
        shutil.move(directory, next(_CACHE_DIRECTORY.glob("environment/lib/*/site-packages")))
    (_CACHE_DIRECTORY / "installed").touch()


class Mem0Client:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._url = postgres.build_url(config, postgres.SUPERUSER_ROLE, "postgres")
        self._process = subprocess.Popen(
            [_PYTHON, "-P", Path(__file__).with_name("peer_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(_CACHE_DIRECTORY), "TQDM_DISABLE": "1"},
        )
        model = {"model": builtin_embedder.REPOSITORY, "model_kwargs": {"revision": builtin_embedder.REVISION}}
        self._send(
            vector_store={
                "provider": "pgvector",
                "config": {"connection_string": self._url, "embedding_model_dims": 384},
            },
            embedder={"provider": "huggingface", "config": model},
            # mem0 requires an LLM configuration, although it is never used here.
            llm={"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9/v1"}},
            history_db_path=str(config.data_dir / "history.db"),
        )

    def _send(self, **request: Any) -> None:
        print(json.dumps(request), file=self._process.stdin, flush=True)

    def _call_subprocess(self, **request: Any) -> tuple[Any, float]:
        self._send(**request)
        response = json.loads(self._process.stdout.readline())
        return response["result"], response["seconds"]

    def add(self, user: str, messages: Sequence[Message]) -> float:
        texts = [
            {"id": m.id, "role": m.role, "text": f"{m.name}: {m.content}" if m.name else m.content} for m in messages
        ]
        return self._call_subprocess(do="add", user=user, messages=texts)[1]

    def get_or_create_user(self, messages: Sequence[Message]) -> str:
        """Returns the id of a user who has `messages`, and adds those that no earlier run stored."""
        user = hashlib.sha256(repr([builtin_embedder.NAME, messages]).encode()).hexdigest()[:16]
        self.search(user, "start")
        with psycopg.connect(self._url, autocommit=True) as database:
            rows = database.execute("SELECT payload->>'message' FROM mem0 WHERE payload->>'user_id' = %s", [user])
            stored_ids = {message for (message,) in rows}
            self.add(user, [message for message in messages if message.id not in stored_ids])
            database.execute("VACUUM ANALYZE")
        return user

    def search(self, user: str, query: str, limit: int = 10) -> tuple[list[str], float]:
        """The ids of the messages found, and the seconds that the call took in mem0's own process."""
        return self._call_subprocess(do="search", user=user, query=query, limit=limit)

    def list_processes(self) -> list[psutil.Process]:
        server = postgres.find_server_process(self._config)
        return [psutil.Process(self._process.pid), server, *server.children()]

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()


@contextmanager
def run_mem0(store: str) -> Iterator[Mem0Client]:
    """Each store is a database of its own, so one benchmark's rows do not slow another's."""
    _install_mem0()
    config = Config(data_dir=_CACHE_DIRECTORY / store)
    directories.create_data_directory(config)
    with postgres.keep_server_running(config):
        peer = Mem0Client(config)
        try:
            yield peer
        finally:
            peer.stop()
