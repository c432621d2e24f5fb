"""The Celery application and its schedule."""

import re

from celery import Celery
from celery.signals import setup_logging
from django.conf import settings

SWEEP_INTERVAL_SECONDS = 2


def _convert_to_kombu_url(url: str) -> str:
    """kombu's URL scheme for a Unix socket and its database parameter differ from the Valkey client's."""
    # Unlike the Valkey client, kombu verifies certificates only if `ssl_cert_reqs` is set.
    if url.startswith("rediss:") and "ssl_cert_reqs=" not in url:
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    if not url.startswith("unix:"):
        return url
    return re.sub(r"(?<=[?&])db=", "virtual_host=", url.replace("unix", "redis+socket", 1))


app = Celery("openclaw", include=["workers.tasks", "workers.reconnecting"])
app.conf.update(
    broker_url=_convert_to_kombu_url(settings.BROKER_URL),
    # `max_retries` is for senders, which would otherwise wait 5 seconds per job when a command runs without `up`.
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 1, "max_retries": 0},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # A lost message is only a delay: the sweep sends it again.
    task_publish_retry=False,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "sweep": {
            "task": "sweep",
            "schedule": SWEEP_INTERVAL_SECONDS,
            "options": {"queue": "index", "expires": 5 * SWEEP_INTERVAL_SECONDS},
        },
        "follow_embedder": {"task": "follow_embedder", "schedule": 60, "options": {"queue": "bulk", "expires": 60}},
        "back_up": {"task": "back_up", "schedule": 60, "options": {"queue": "files", "expires": 60}},
        "start_upkeep": {"task": "start_upkeep", "schedule": 60, "options": {"queue": "bulk", "expires": 60}},
    },
)

# Connecting a receiver stops Celery from overriding Django's logging configuration.
setup_logging.connect(lambda **_: None, weak=False)
