import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import httpx
import psutil
import pytest
from django.conf import settings
from django.http.request import validate_host

from benchmarks import faults
from openclaw_site import config
from openclaw_site.launcher import directories, postgres
from tests.support.api_client import Person
from tests.support.installation import MANAGE_COMMAND, Installation
from tests.support.polling import find_free_port, wait_until

ROOT = Path(__file__).parents[2]


def get_readiness_status(address, **options):
    with suppress(httpx.TransportError):
        return httpx.get(f"{address}/readyz", **options).status_code


@contextmanager
def run_pgbouncer(name):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed.")
    with TemporaryDirectory() as temporary_path:
        (directory := Path(temporary_path)).chmod(0o755)
        (directory / "users").write_text(f'"{name}" "secret"')
        (directory / "ini").write_text(
            f"[databases]\n{name} = host={directories.get_socket_directory(settings.CONFIG)} port=5432\n"
            "[pgbouncer]\npool_mode = transaction\ndefault_pool_size = 4\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {(port := find_free_port())}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {directory}/users\nserver_round_robin = 1\n"
        )
        process = subprocess.Popen([program, "-q", directory / "ini"], **directories.get_server_user_options())
        yield f"postgresql://{name}:secret@127.0.0.1:{port}/{name}"
        process.kill()
        process.wait()


def test_separate_processes_share_the_work_behind_pgbouncer_and_a_proxy(tmp_path, broker):
    name, superuser_url = (
        f"outside{uuid4().hex[:8]}",
        postgres.build_url(settings.CONFIG, postgres.SUPERUSER_ROLE, "postgres"),
    )
    with run_pgbouncer(name) as pooled_url, Installation(tmp_path) as site:
        site.environment |= {
            "OPENCLAW_DATABASE_URL": pooled_url,
            "OPENCLAW_DATABASE_OWNER_URL": f"postgresql://{name}_owner:secret@{superuser_url.split('@')[1].removesuffix('postgres')}{name}",
            "OPENCLAW_BROKER_URL": f"{settings.BROKER_URL}?db=1",
            "OPENCLAW_PUBLIC_URL": "https://memory.test",
            "OPENCLAW_LOG_REQUESTS": "true",
            "OPENCLAW_RATE_LIMIT": "99",
        }
        site.run("prepare_database", superuser_url)
        tokens, ports = (
            [site.add_user(user, "--staff").token for user in ("ann", "bob")],
            [find_free_port(), find_free_port()],
        )
        del site.environment["OPENCLAW_DATABASE_OWNER_URL"]
        commands = [["web"], ["web"], ["worker", "index", "bulk", "model", "files"], ["beat"], ["beat"]]
        with site.log.open("w") as log:
            for command, port in zip(commands, ports * 3, strict=False):
                process = subprocess.Popen(
                    [*MANAGE_COMMAND, *command], env=site.environment | {"OPENCLAW_PORT": str(port)}, stderr=log
                )
                site.started.append(psutil.Process(process.pid))
        wait_until(lambda: all(get_readiness_status(f"http://127.0.0.1:{port}") == 200 for port in ports), 120)

        def create_proxied_clients(token):
            clients = [Person(f"http://127.0.0.1:{port}", token) for port in ports]
            for client in clients:
                client.http.headers.update({"Host": "memory.test", "X-Forwarded-Proto": "https"})
            return clients

        first_client, second_client = create_proxied_clients(tokens[0])
        first_client.send_messages("I live in Zorblat.", session="Zorblat")
        wait_until(lambda: time.sleep(0.5) or second_client.list_facts())
        assert all(
            replica.recall("Zorblat") for replica in (first_client, second_client) * 4
        ) and first_client.list_message_contents("Zorblat")
        second_client.forget("Zorblat")
        assert first_client.recall("Zorblat") == []
        assert httpx.get(f"{first_client.address}/facts").headers["Location"] == "https://memory.test/facts"
        assert "Secure" in (page := first_client.http.get(f"{first_client.address}/sign-in")).headers["Set-Cookie"]
        metrics = first_client.http.get(f"{first_client.address}/metrics").text
        assert 'stage_seconds_count{stage="score"}' in metrics and 'openclaw_jobs_waiting{queue="index"}' in metrics
        lines = [json.loads(line) for line in site.log.read_text().splitlines()]
        assert (
            page.headers["X-Request-ID"] in {line.get("request") for line in lines}
            and "Zorblat" not in str(lines) + metrics
        )

        # The limit of 99 requests a minute is shared by both processes. The requests can span two minutes.
        minute = time.time() // 60
        accepted_count = sum(
            replica.get_status_code("GET", "/spaces") == 200 for replica in create_proxied_clients(tokens[1]) * 110
        )
        assert 99 <= accepted_count <= 99 * (1 + time.time() // 60 - minute)
        site.run("backup", str(tmp_path / "a.backup"))


def test_metrics_are_for_administrators(site, ann, administrator):
    assert httpx.get(f"{site}/metrics").status_code == 401 and ann.http.get(f"{site}/metrics").status_code == 403
    assert (
        "openclaw_model_tokens_total"
        in administrator.create_token_client(read_only=True).http.get(f"{site}/metrics").text
    )


def test_one_flag_serves_the_local_network_with_tls_and_one_command_writes_its_service(tmp_path):
    with Installation(tmp_path) as site:
        site.start_all_services("--lan", OPENCLAW_HOST="127.0.0.1")
        ssl_context = ssl.create_default_context(
            cafile=Path(site.environment["OPENCLAW_DATA_DIR"]) / "home-network.pem"
        )
        assert (
            get_readiness_status(address := f"https://127.0.0.1:{site.port}", verify=ssl_context) == 200
            and get_readiness_status(site.address) is None
        )
        assert f"{address}/sign-in/" in site.run("adduser", "ann") and "fingerprint" in site.log.read_text()
        site.run(
            "service", "--lan", "--to", str(unit := tmp_path / "memory.service"), OPENCLAW_MASTER_PASSPHRASE="plum"
        )
    assert "OPENCLAW_LAN=True" in unit.read_text() and "plum" not in unit.read_text()
    if shutil.which("systemd-analyze"):
        subprocess.run(["systemd-analyze", "verify", unit], check=True)


def test_injected_faults_cause_no_data_loss_or_leak():
    faults.run_benchmark(users=8, seconds=1.5, only=["a worker", "the broker", "Postgres"])


def test_lan_mode_allows_only_this_machines_host_names():
    script = "from openclaw_site.settings import ALLOWED_HOSTS; print(*ALLOWED_HOSTS)"
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"OPENCLAW_LAN": "1"}, text=True)
    assert not validate_host("rebound.test", output.split())
    assert all(
        validate_host(host.lower(), output.split()) for host in [socket.gethostname(), *config.list_lan_addresses()]
    )


def test_compose_passes_on_every_setting_that_the_image_does_not_fix():
    compose, image = ((ROOT / name).read_text() for name in ("docker-compose.yml", "Dockerfile"))
    passed = {name.lower() for name in re.findall(r"OPENCLAW_(\w+)[:=]", compose + image)}
    secrets = {"database_url", "database_owner_url", "broker_url", "master_key"}
    assert config.Config.model_fields.keys() - passed == {*secrets, "lan", "port"}
    assert "host.docker.internal:host-gateway" in compose


def test_the_migrate_service_runs_a_given_command_in_place_of_the_migration(tmp_path):
    (tmp_path / "python").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "python").chmod(0o755)
    command = ["sh", ROOT / "docker/migrate", "/dev/null", "postgres", "restore", "/backups/a b"]
    output = subprocess.check_output(command, env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True)
    assert output.splitlines()[1:] == ["manage.py restore /backups/a b"]
