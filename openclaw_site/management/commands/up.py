import http.client
import ssl
import subprocess
import sys
import time
from contextlib import closing, suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser
from django.db import connections

from accounts import authentication
from accounts.errors import CannotStart
from memory.providers import builtin_embedder, chat_server
from openclaw_site.launcher import certificate, doctor, interrupts, postgres, valkey
from openclaw_site.launcher.supervisor import ProcessSupervisor

_POLL_INTERVAL_SECONDS = 2


class Command(BaseCommand):
    help = "Start everything in the foreground. Ctrl-C stops it all."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--lan", action="store_true", help="serve the local network, with TLS")

    def handle(self, *args: Any, **options: Any) -> None:
        config, children = settings.CONFIG, ProcessSupervisor(settings.CONFIG)
        is_database_embedded = postgres.find_server_process(config) is not None
        try:
            self._install_embedder()
            if config.lan:
                certificate.ensure_certificate()
            if valkey.is_embedded(config):
                children.start_process("broker", lambda: valkey.start_server(config))
            for command in (["web"], ["worker", "index", "bulk"], ["worker", "model", "files"], ["beat"]):
                children.run_command(*command)
            while not _is_ready():
                if exited_names := children.list_exited_processes():
                    raise CannotStart(f"The {exited_names[0]} process could not start.")
                time.sleep(0.05)
            self._print_startup_message()
            # Python discards an exception that is raised inside a finaliser.
            while not interrupts.is_stop_requested():
                time.sleep(_POLL_INTERVAL_SECONDS)
                self._restart_exited_processes(children, is_database_embedded)
        except KeyboardInterrupt:
            pass
        finally:
            children.stop_all_processes()

    def _restart_exited_processes(self, children: ProcessSupervisor, is_database_embedded: bool) -> None:
        if is_database_embedded and postgres.find_server_process(settings.CONFIG) is None:
            self.stderr.write("Postgres stopped. Starting it again.")
            try:
                postgres.restart_server(settings.CONFIG)
            except (CannotStart, OSError) as error:
                self.stderr.write(str(error))
        for name in children.list_exited_processes():
            self.stderr.write(f"The {name} process stopped. Starting it again.")
            children.restart_process(name)

    def _install_embedder(self) -> None:
        if settings.EMBEDDING_URL or builtin_embedder.get_model_directory().exists():
            return
        self.stderr.write(f"Downloading the embedder, {builtin_embedder.REPOSITORY} (once)...", style_func=str)
        # A subprocess releases the gigabyte of memory that model conversion uses when it exits.
        if subprocess.run([sys.executable, sys.argv[0], "fetch_embedder"], check=False).returncode:
            self.stderr.write("Until a later start downloads it, search works by keyword only.")

    def _print_startup_message(self) -> None:
        lines = [f"OpenClaw Memory is running at {settings.CONFIG.public_address} (API reference: /api/docs)."]
        lines.append(f"Data: {settings.CONFIG.data_dir}")
        lines += doctor.describe_master_key(reveal=sys.stdout.isatty() and authentication.is_first_run())
        if settings.CONFIG.lan:
            lines.append("Each browser warns once about the certificate. Accept it if its SHA-256 fingerprint is:")
            lines.append(f"    {certificate.get_fingerprint()}")
        if not chat_server.get_current_server():
            lines.append("No chat model is set. For replies, connect one at /admin/model/ or set OPENCLAW_LLM_URL.")
        if authentication.is_first_run():
            lines.append("Open this link to create the administrator, or run `adduser NAME --staff`:")
            lines.append(f"    {settings.CONFIG.public_address}{authentication.create_first_run_link()}")
        connections.close_all()
        self.stdout.write("\n".join(["", *lines, "Press Ctrl-C to stop."]))
        self.stdout.flush()


def _is_ready() -> bool:
    scheme, _, address = settings.CONFIG.address.partition("://")
    connection = http.client.HTTPConnection(address, timeout=10)
    if scheme == "https":
        (ssl_context := ssl.create_default_context(cafile=certificate.get_pem_path())).check_hostname = False
        ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        connection = http.client.HTTPSConnection(address, timeout=10, context=ssl_context)
    with suppress(OSError, http.client.HTTPException), closing(connection):
        connection.request("GET", "/readyz", headers={"Host": "localhost"})
        return connection.getresponse().status == 200
    return False
