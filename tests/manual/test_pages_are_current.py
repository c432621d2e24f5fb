import gettext
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from django.core.management import call_command, get_commands

from openclaw_site.config import Config

ROOT = Path(__file__).parents[2]
MARKDOWN_PATHS = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
CATALOGUE = "openclaw_site/locale/zh_Hans/LC_MESSAGES/django"


def read_docs_page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_configuration_page_has_every_setting_and_its_default():
    rows = [line.split("|")[1:3] for line in read_docs_page("configuration.md").splitlines() if line.startswith("| `")]
    documented_defaults = {
        name.lower(): default for names, default in rows for name in re.findall(r"OPENCLAW_(\w+)", names)
    }
    assert set(documented_defaults) == set(Config.model_fields)
    for name, field in Config.model_fields.items():
        if field.default != "" and isinstance(field.default, int | float | str):
            assert str(field.default).lower() in re.split(r"[`,\s]+", documented_defaults[name]), name


def test_the_openapi_file_matches_the_generated_schema(tmp_path):
    call_command("spectacular", format="openapi-json", validate=True, fail_on_warn=True, file=tmp_path / "schema")
    assert json.loads((tmp_path / "schema").read_text()) == json.loads(read_docs_page("openapi.json")), (
        "Run: make schema"
    )


def test_every_command_and_route_is_in_the_manual():
    project_commands = {name for name, app in get_commands().items() if app == "openclaw_site"}
    assert project_commands <= set(re.findall(r"`(\w+)", read_docs_page("operating.md")))
    path_segments = {
        segment
        for path in json.loads(read_docs_page("openapi.json"))["paths"]
        for segment in re.findall(r"/(\w+)", path)
    }
    assert path_segments <= set(re.findall(r"/(\w+)", read_docs_page("api.md")))


@pytest.mark.parametrize("path", MARKDOWN_PATHS, ids=lambda path: path.name)
def test_relative_links_and_anchors_resolve(path):
    for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / (file or path.name)
        assert target.exists()
        if anchor:
            assert anchor in [h.lower().replace(" ", "-") for h in re.findall(r"(?m)^#+ (.*)", target.read_text())]


@pytest.mark.skipif(not shutil.which("xgettext"), reason="gettext is not installed.")
def test_every_ui_string_is_translated(tmp_path, monkeypatch):
    for package in ("accounts", "memory", "openclaw_site", "workers"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__", "*.mo"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("django.conf.settings.LOCALE_PATHS", [tmp_path / "openclaw_site/locale"])
    call_command("makemessages", locale=["zh_Hans"], verbosity=0)
    report = subprocess.run(
        ["msgfmt", "--statistics", "-o", "fresh.mo", f"{CATALOGUE}.po"], capture_output=True, text=True, check=True
    )
    assert re.fullmatch(r"\d+ translated messages.\n", report.stderr), "Run: make translations"
    with (tmp_path / "fresh.mo").open("rb") as compiled_file, (ROOT / f"{CATALOGUE}.mo").open("rb") as committed_file:
        expected, actual = (gettext.GNUTranslations(file)._catalog for file in (compiled_file, committed_file))
    assert {**expected, "": ""} == {**actual, "": ""}
