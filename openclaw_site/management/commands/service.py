import os
import re
import sys
from pathlib import Path
from typing import Any

import platformdirs
from django.conf import settings
from django.core.management import BaseCommand, CommandParser

from accounts import master_key
from accounts.files import has_prefix, write_atomically
from openclaw_site.config import Config

_UNIT_TEMPLATE = """\
[Unit]
Description=OpenClaw Memory
After=network-online.target
Wants=network-online.target

[Service]
ExecStart={command} up
{environment}
KillMode=mixed
Restart=always
RestartSec=5
LimitCORE=0

[Install]
WantedBy={target}
"""
# Writing these settings to the unit file would defeat the master key's protection.
_EXCLUDED_SETTINGS = {"master_key", "master_passphrase"}


def _quote_systemd_value(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("%", "%%").replace("\n", "\\n") + '"'


class Command(BaseCommand):
    help = "Write a systemd unit that runs `up` at boot, with the present settings."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--lan", action="store_true", help="serve the local network, with TLS")
        parser.add_argument("--to", type=Path, metavar="FILE", help="where to write it")

    def handle(self, *args: Any, to: Path | None, **options: Any) -> None:
        config, is_root = settings.CONFIG, os.geteuid() == 0
        unit_directory = Path("/etc/systemd/system") if is_root else platformdirs.user_config_path("systemd") / "user"
        path = to or unit_directory / "openclaw-memory.service"
        setting_names = [
            name for name in Config.model_fields if os.environ.get(f"OPENCLAW_{name.upper()}") or name == "data_dir"
        ]
        variables = [
            f"OPENCLAW_{name.upper()}={getattr(config, name)}"
            for name in setting_names
            if name not in _EXCLUDED_SETTINGS
        ]
        unit = _UNIT_TEMPLATE.format(
            command=" ".join(
                _quote_systemd_value(part).replace("$", "$$")
                for part in (sys.executable, str(Path(sys.argv[0]).absolute()))
            ),
            # PATH is needed to find the conda executable.
            environment="\n".join(
                f"Environment={_quote_systemd_value(variable)}"
                for variable in (f"PATH={os.environ['PATH']}", *variables)
            ),
            target="multi-user.target" if is_root else "default.target",
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        master_key.reject_key_file_path(path)
        with write_atomically(
            path,
            may_replace=lambda existing_file: has_prefix(existing_file, _UNIT_TEMPLATE.partition("After")[0].encode()),
        ) as file:
            file.write(unit.encode())
        start_command = (
            f"systemctl {'' if is_root else '--user '}enable --now {path}"
            + " && loginctl enable-linger" * (not is_root)
        )
        self.stdout.write(f"Wrote {path}. To start it now and at every boot:\n    {start_command}")
        self.stdout.write("At boot nobody can unlock a keyring or type a passphrase. docs/security.md has the choices.")
