"""One real installation for each test process: Postgres, Valkey, a Celery worker, beat and the web server.

They share this process, so a test can change a setting. Each test creates its own users.
"""

import os
import shutil
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.polling import find_free_port, wait_until

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis_settings.load_profile("seeded")
_exit_stack = ExitStack()


def pytest_sessionstart(session):
    if session.config.pluginmanager.hasplugin("dsession"):
        return  # This is the xdist controller; each worker starts its own installation.
    for name in [name for name in os.environ if name.startswith("OPENCLAW_") and name != "OPENCLAW_CACHE_DIR"]:
        del os.environ[name]
    base_directory = Path(tempfile.mkdtemp(prefix="openclaw-tests-"))
    _exit_stack.callback(shutil.rmtree, base_directory, ignore_errors=True)
    os.environ.update(
        DJANGO_SETTINGS_MODULE="openclaw_site.settings",
        CELERY_SKIP_CHECKS="1",
        OPENBLAS_NUM_THREADS="1",
        OPENCLAW_DATA_DIR=str(base_directory / "data"),
        OPENCLAW_MASTER_KEY_FILE=str(base_directory / "master.key"),
        OPENCLAW_PORT=str(find_free_port()),
    )
    from openclaw_site import config
    from openclaw_site.launcher import installation

    _exit_stack.enter_context(installation.open_installation(config.load_config()))
    installation.prepare_installation(migrate=True)


def pytest_unconfigure(config):
    _exit_stack.close()


@pytest.fixture(scope="session")
def broker():
    from tests.support.servers import Broker

    server = Broker()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def site(broker):
    from celery.beat import EmbeddedService
    from celery.contrib.testing.worker import TestWorkController
    from django.conf import settings
    from django.core.management import call_command

    from memory.models import Job
    from openclaw_site.management.commands import web
    from workers import presence, reconnecting
    from workers.app import app

    call_command("fetch_embedder")
    app.loader.import_default_modules()
    worker = TestWorkController(
        app=app, queues=Job.Queue.values, pool="threads", concurrency=4, without_mingle=True, without_gossip=True
    )
    # Tests change the embedder for one user, which must not trigger re-embedding for other users.
    del app.conf.beat_schedule["follow_embedder"]
    beat = EmbeddedService(app, thread=True, scheduler_cls=app.conf.beat_scheduler)
    server = web.create_server(settings.CONFIG.host, settings.CONFIG.port)
    threading.Thread(target=worker.start, daemon=True).start()
    server_thread = threading.Thread(target=server.run, daemon=True)
    server_thread.start()
    beat.start()
    worker.ensure_started()
    reconnecting.start_connection_watchdog(worker.consumer)
    presence.start_heartbeat(Job.Queue.values)
    wait_until(lambda: server.started)
    yield settings.CONFIG.address
    beat.stop()
    server.should_exit = True
    server_thread.join()
    worker.stop()


@pytest.fixture
def person(site):
    from memory.models import Job
    from tests.support.api_client import Person

    clients = []

    def create_person(name="ann", timezone="UTC", **columns):
        clients.append(Person.create_with_user(site, name, timezone, **columns))
        return clients[-1]

    yield create_person
    for client in clients:
        client.http.close()
        Job.objects.filter(user_id=client.actor.user_id).delete()


@pytest.fixture
def ann(person):
    return person("ann")


@pytest.fixture
def bob(person):
    return person("bob")


@pytest.fixture
def moderator(person):
    return person("mo", is_moderator=True, is_staff=True)


@pytest.fixture
def administrator(person):
    return person("ada", is_superuser=True, is_staff=True)


@pytest.fixture
def configure():
    from django.test import override_settings

    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(override_settings(**changes))


@pytest.fixture
def model(configure):
    from accounts.models import Installation
    from memory.providers import chat_model, model_window
    from tests.support.model import ScriptedModel

    with ScriptedModel() as server:
        # Ports can be reused, and the detected dialect and context window are cached by server URL.
        chat_model._dialects.clear()
        model_window._probed_at.clear()
        Installation.objects.update(model_window=None)
        configure(LLM_URL=server.url, LLM_MODEL="scripted")
        yield server


@pytest.fixture
def remote_embedder(configure):
    from tests.support.servers import RemoteEmbedder

    with RemoteEmbedder() as server:
        configure(EMBEDDING_URL=server.url, EMBEDDING_MODEL="remote")
        yield server
