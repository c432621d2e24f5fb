"""A watchdog for a Celery fault: after a broker reconnection it sometimes polls no socket and blocks indefinitely."""

from typing import Any

from celery.signals import worker_ready
from celery.worker import state
from redis import ConnectionError as BrokerLost

_CHECK_INTERVAL_SECONDS = 2


@worker_ready.connect
def start_connection_watchdog(sender: Any, **_: Any) -> None:
    was_stalled = False

    def check_connection() -> None:
        """Runs in the event loop, where a connection error makes the worker reconnect."""
        nonlocal was_stalled
        is_stalled = not (sender.hub.readers or state.active_requests)
        if was_stalled and is_stalled:
            was_stalled = False
            raise BrokerLost("The worker is not listening to the broker.")
        was_stalled = is_stalled

    if sender.hub:
        sender.hub.call_repeatedly(_CHECK_INTERVAL_SECONDS, check_connection)
