from typing import Any

import uvicorn
from django.conf import settings
from django.core.management import BaseCommand
from django.db import connection
from django.urls import get_resolver

from memory import warmup
from openclaw_site.launcher import certificate


class Command(BaseCommand):
    help = "Run one web server. `up` starts this."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        get_resolver().url_patterns  # noqa: B018  Imports the views before the first request.
        warmup.preload_dependencies(embedding=True, chat=True)
        create_server(settings.CONFIG.host, settings.CONFIG.port).run()


def create_server(host: str, port: int) -> uvicorn.Server:
    tls_options: dict[str, Any] = {}
    if settings.CONFIG.lan:
        certificate.ensure_certificate()
        tls_options = {
            "ssl_certfile": certificate.get_pem_path(),
            "ssl_keyfile_password": certificate.derive_key_password(),
        }
        connection.close()
    return uvicorn.Server(
        uvicorn.Config(
            "openclaw_site.asgi:application",
            host=host,
            port=port,
            lifespan="off",
            ws="none",
            log_config=None,
            # Paths contain session names and sign-in codes.
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
            **tls_options,
        )
    )
