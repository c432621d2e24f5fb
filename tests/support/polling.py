import socket
import time


def wait_until(condition, timeout=30):
    deadline, interval = time.monotonic() + timeout, 0.02
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition was still false after {timeout} seconds."
        # Back off, because frequent polling takes CPU time from the awaited work.
        time.sleep(interval)
        interval = min(interval * 1.3, 0.25)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
