"""Diagnostic checks of an installation. Each failure message says how to fix the problem."""

import shutil
from collections.abc import Callable, Iterator
from typing import Literal

from django.conf import settings
from redis import RedisError

from accounts import authentication, master_key, sql
from accounts.backups import automatic
from accounts.errors import ApplicationError
from memory.jobs import status
from memory.maintenance import key_rotation
from memory.models import Job
from memory.providers import chat_model, chat_server, embedder, model_window
from memory.retrieval import reference
from openclaw_site.launcher import postgres, supervisor, valkey
from workers import presence

CheckResult = tuple[Literal["ok", "note", "FIX"], str]
_MIN_FREE_BYTES, _MAX_QUEUE_AGE_SECONDS = 2**30, 900
_MIN_WINDOW_TOKENS = 4096


def describe_master_key(*, reveal: bool) -> list[str]:
    """Set `reveal` only for a terminal, because a log file would store the recovery key on this disk."""
    lines = [f"The master key is {master_key.describe_protection()}."]
    if reveal:
        return [
            *lines,
            "Without this recovery key, a lost disk is lost data. Keep it elsewhere:",
            master_key.export_recovery_key(),
        ]
    return [*lines, "The data cannot be read without it. `doctor --recovery-key` prints a copy to keep elsewhere."]


def _check_database() -> Iterator[CheckResult]:
    [(version, pgvector_version, is_fsync_enabled)] = sql.execute_query(
        "SELECT current_setting('server_version'), extversion, current_setting('fsync')::bool FROM pg_extension"
        " WHERE extname = 'vector'"
    )
    yield "ok", f"Postgres {version} with pgvector {pgvector_version}. The role is bound by row-level security."
    if not is_fsync_enabled:
        yield "FIX", "Postgres has fsync off, so a power cut can lose data. Turn it on."
    if (
        postgres.find_server_process(settings.CONFIG)
        and (free_bytes := shutil.disk_usage(settings.CONFIG.data_dir).free) < _MIN_FREE_BYTES
    ):
        yield "FIX", f"Only {free_bytes // 2**20} MB is free in {settings.CONFIG.data_dir}. Make room."
    if key_rotation.is_master_rotation_incomplete():
        yield "FIX", "Some keys are still under a retired master key. Run rotate_keys."
    if authentication.is_first_run():
        yield "note", "There is no administrator. Open the link that `up` prints, or run: adduser NAME --staff"


def _check_job_queues() -> Iterator[CheckResult]:
    if valkey.is_embedded(settings.CONFIG) and not supervisor.get_running_instance_url(settings.CONFIG):
        yield "note", "`up` is not running, so the broker and workers were not checked."
        return
    try:
        unserved_queues = sorted(set(Job.Queue.values) - presence.get_served_queues())
    except RedisError:
        yield "FIX", "The broker cannot be reached. Check OPENCLAW_BROKER_URL."
        return
    yield (
        ("FIX", f"No worker is running. Start one: worker {' '.join(unserved_queues)}")
        if unserved_queues
        else ("ok", "Every queue has a worker.")
    )
    for queue in status.get_queue_health():
        if queue.failed:
            yield (
                "note",
                f"{queue.failed} jobs on the {queue.name} queue have failed. Retry them at /admin/memory/job/.",
            )
        if queue.seconds > _MAX_QUEUE_AGE_SECONDS:
            yield "note", f"Jobs on the {queue.name} queue have waited {queue.seconds / 60:.0f} minutes. Add a worker."


def _check_embedder() -> Iterator[CheckResult]:
    # Every search needs the reference sentences, which take several full batches.
    reference.get_reference_vectors(
        name := embedder.embed_texts(["memory"], timeout_seconds=10).embedder, timeout_seconds=10
    )
    yield "ok", f"The embedder answers: {name}."


def _check_chat_model() -> Iterator[CheckResult]:
    if server := chat_server.get_current_server():
        if chat_model.probe_json_support(server):
            yield "ok", f"The chat model answers: {server.model}."
        else:
            severity: Literal["note", "FIX"] = "note" if settings.MEMORY_MODEL else "FIX"
            yield severity, f"{server.model} does not answer in JSON, as memory needs. Set OPENCLAW_MEMORY_MODEL."
        model_window.refresh_size()
        if (window_size := model_window.get_size()) is None:
            yield "note", "Its server does not report its context window. OPENCLAW_MODEL_WINDOW sets it."
        elif window_size < _MIN_WINDOW_TOKENS:
            yield (
                "FIX",
                f"Its context window is {window_size:,} tokens, and memory needs {_MIN_WINDOW_TOKENS:,}. Raise it.",
            )
        else:
            yield "ok", f"Its context window is {window_size:,} tokens."
    else:
        yield "note", "No chat model is set, so there are no replies. Connect one at /admin/model/."


def _check_tls() -> Iterator[CheckResult]:
    config = settings.CONFIG
    if config.host not in ("127.0.0.1", "::1", "localhost") and not config.public_address.startswith("https://"):
        yield "note", "It listens beyond this machine without TLS. Use `up --lan`, or a proxy and OPENCLAW_PUBLIC_URL."


def _check_backups() -> Iterator[CheckResult]:
    if (backup := automatic.get_status()).problem:
        yield "FIX", f"{backup.path or settings.BACKUP_DIR}: {backup.problem}"
    elif backup.path:
        yield "ok", f"The newest automatic backup, {backup.path}, is verified. Keep copies on another disk."
    else:
        yield "note", f"There is no automatic backup in {settings.BACKUP_DIR} yet."


def run_checks() -> Iterator[CheckResult]:
    checks: list[Callable[[], Iterator[CheckResult]]] = [
        _check_database,
        _check_job_queues,
        _check_embedder,
        _check_chat_model,
        _check_tls,
        _check_backups,
    ]
    for check in checks:
        try:
            yield from check()
        except ApplicationError as error:
            yield "FIX", str(error)
