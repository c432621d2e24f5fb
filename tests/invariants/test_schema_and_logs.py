import logging
import sys

from django.core.management import call_command

from openclaw_site.logs import RedactingJsonFormatter


def test_the_migrations_match_the_models():
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_a_logged_exception_has_its_traceback_but_not_its_message():
    secret = "zqx" + "marker"
    try:
        raise ValueError(secret)
    except ValueError:
        record = logging.LogRecord("celery", logging.ERROR, "", 0, "Task raised %r", (secret,), sys.exc_info())
    line = RedactingJsonFormatter().format(record)
    assert "ValueError" in line and __file__ in line and secret not in line
