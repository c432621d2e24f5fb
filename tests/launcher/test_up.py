import itertools
import os
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.support.installation import Installation
from tests.support.polling import find_free_port, wait_until


@pytest.fixture
def installation(tmp_path):
    with Installation(tmp_path) as instance:
        yield instance


def test_up_serves_refuses_a_second_start_and_stops_every_child_under_any_signals(installation):
    process = installation.start_all_services()
    assert installation.address in installation.log.read_text()
    assert "adduser NAME --staff" in installation.log.read_text()
    assert httpx.get(f"{installation.address}/readyz").status_code == 200
    assert stat.S_IMODE(installation.master_key_path.stat().st_mode) == 0o600

    second = installation.run_command("up", OPENCLAW_PORT=str(find_free_port()))
    assert second.returncode == 1 and "already running" in second.stderr
    ann = installation.add_user("ann")
    ann.send_and_wait("The spare key is under the blue flowerpot.")
    assert ann.recall("where is the spare key?") == ["The spare key is under the blue flowerpot."]

    for signal_number in itertools.cycle([signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]):
        if process.poll() is not None:
            break
        process.send_signal(signal_number)
        time.sleep(0.0001)
    assert "Traceback" not in installation.log.read_text()
    assert installation.list_running_processes() == []


def test_a_start_after_a_crash_keeps_what_was_acknowledged(installation):
    ann = installation.add_user("ann")
    process = installation.start_all_services()
    ann.send_and_wait("My locker is number 417.")
    orphans = [child for child in psutil.Process(process.pid).children() if child.name() != "postgres"]
    process.kill()
    process.wait()

    process = installation.start_all_services()
    assert orphans and not set(orphans) & set(installation.list_running_processes())
    ann.send_and_wait("My bicycle is green.")
    installation.__exit__()
    process.wait()
    wait_until(lambda: not installation.list_running_processes())

    process = installation.start_all_services()
    assert ann.recall("which locker?")[0] == "My locker is number 417."
    assert len(ann.list_message_contents()) == 2
    process.terminate()
    assert process.wait(30) == 0
    assert installation.list_running_processes() == []


def test_a_killed_child_process_is_restarted(installation):
    ann, process = installation.add_user("ann"), installation.start_all_services()
    for child in psutil.Process(process.pid).children():
        child.kill()

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{installation.address}/readyz", timeout=10).status_code == 200

    wait_until(lambda: "Postgres stopped" in installation.log.read_text())
    wait_until(is_ready, 90)
    installation.started += psutil.Process(process.pid).children(recursive=True)
    ann.send_and_wait("My locker is number 417.")
    assert ann.recall("locker")
    process.terminate()
    assert process.wait(30) == 0
    assert installation.list_running_processes() == []


def test_the_error_for_a_port_in_use_names_the_port(installation):
    with socket.create_server(("127.0.0.1", installation.port)):
        result = installation.run_command("up")
    assert result.returncode == 1
    assert f"port {installation.port}" in result.stderr and "OPENCLAW_PORT" in result.stderr


def test_commands_work_without_up_and_never_replace_the_master_key(installation):
    installation.add_user("ann")
    assert "already exists" in installation.run_command("adduser", "ANN").stderr
    shell = installation.run_command("shell", "-v", "0", "-c", "print(User.objects.get().username)")
    assert shell.stdout.strip() == "ann"

    installation.master_key_path.unlink()
    assert "master key is missing" in installation.run_command("up").stderr
    assert not installation.master_key_path.exists()
    installation.master_key_path.write_text("x" * 43)
    assert "is not the one" in installation.run_command("up").stderr


@pytest.mark.parametrize(
    ("variables", "expected_error"),
    [
        ({"OPENCLAW_LLM_ULR": "http://127.0.0.1:1"}, "Did you mean OPENCLAW_LLM_URL?"),
        ({"OPENCLAW_PORT": "eighty"}, "OPENCLAW_PORT"),
        ({"OPENCLAW_LLM_URL": "http://127.0.0.1:1"}, "OPENCLAW_LLM_MODEL"),
        ({"OPENCLAW_DATA_DIR": "/"}, "must be outside"),
    ],
)
def test_an_invalid_setting_stops_start_up(installation, variables, expected_error):
    result = installation.run_command("check", **variables)
    assert result.returncode == 1 and expected_error in result.stderr


def test_a_role_that_bypasses_row_level_security_is_rejected(installation):
    owner = os.environ["OPENCLAW_DATABASE_OWNER_URL"]
    assert "escape row-level security" in installation.run_command("adduser", "ann", OPENCLAW_DATABASE_URL=owner).stderr


def test_a_signal_waits_for_a_deferring_block_and_later_ones_are_ignored():
    script = """
import signal
from openclaw_site.launcher import interrupts
interrupts.install_handlers(signal.SIGTERM)
try:
    with interrupts.defer_interrupt():
        signal.raise_signal(signal.SIGTERM)
        print("started")
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGTERM)
    print("stopped")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["started", "stopped"]
