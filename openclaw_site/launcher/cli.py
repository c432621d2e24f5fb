"""Entry point of `manage.py` and `openclaw-memory`: runs Django commands with the embedded database started."""

import errno
import os
import signal
import sys
from contextlib import ExitStack

from accounts.errors import ApplicationError, CannotStart
from openclaw_site import config
from openclaw_site.launcher import installation, interrupts, supervisor

_COMMANDS_WITHOUT_DATABASE = {"help", "version", "--version", "spectacular", "makemessages", "compilemessages"}
_COMMANDS_WITHOUT_DATABASE |= {"fetch_embedder", "prepare_database", "service"}
# These commands run on a database whose schema does not match the models.
_COMMANDS_WITHOUT_PREPARATION = {"makemigrations", "restore"}
# These commands do not migrate: `up` does that for its child processes, and `migrate` in other deployments.
_SERVER_COMMANDS = {"web", "worker", "beat"}


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "openclaw_site.settings"
    # The matrices here are small, and idle BLAS threads spin on cores that the embedder needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    # Stop signals raise an exception, so that started processes are stopped as the stack unwinds.
    stop_signals = [n for n in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT) if signal.getsignal(n) != signal.SIG_IGN]
    # SIGINT is handled even if ignored, as in a background job, except in shells, which must receive it repeatedly.
    interrupts.install_handlers(*stop_signals, *([] if command in ("shell", "dbshell") else [signal.SIGINT]))
    try:
        _run_command(command)
    except (CannotStart, ApplicationError) as error:
        sys.exit(str(error))
    except PermissionError as error:
        sys.exit(f"No permission to use {error.filename}. Run as its owner, or choose another place.")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        sys.exit("The disk is full.")
    except KeyboardInterrupt:
        sys.exit(130)


def _run_command(command: str) -> None:
    from django.core.management import execute_from_command_line

    if command in ("up", "service") and "--lan" in sys.argv:
        os.environ["OPENCLAW_LAN"] = "true"
    settings = config.load_config()
    with ExitStack() as stack:
        if command not in _COMMANDS_WITHOUT_DATABASE and not {"-h", "--help"} & set(sys.argv):
            if command == "up":
                stack.enter_context(supervisor.acquire_instance_lock(settings))
            stack.enter_context(installation.open_installation(settings))
            installation.prompt_for_passphrase()
            if command not in _COMMANDS_WITHOUT_PREPARATION:
                installation.prepare_installation(migrate=command not in _SERVER_COMMANDS)
        # A bare `migrate` is skipped: migrations are already applied, and only the owner role can alter tables.
        if command != "migrate" or len(sys.argv) > 2:
            execute_from_command_line()
