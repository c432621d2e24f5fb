import ast
from pathlib import Path
from string import Formatter

import pytest
from django.utils import translation

from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, add_location, deserialize_errors, serialize_errors
from openclaw_site.failures import localize_error

SERVER_PARAMETERS = {"server": ErrorText(ErrorCode.CHAT_MODEL_NAME), "status": 401, "setting": "OPENCLAW_LLM"}


def get_parameter_names(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


@pytest.mark.parametrize(
    ("error", "english", "chinese"),
    [
        (
            ErrorText(ErrorCode.FILE_TOO_LARGE, limit=1024),
            "The file is larger than the limit of 1,024 MB.",
            "文件超过了 1,024 MB 的上限。",
        ),
        (
            ErrorText(ErrorCode.SERVER_KEY_REJECTED, **SERVER_PARAMETERS),
            "The chat model answered 401. Check its key (OPENCLAW_LLM_KEY).",
            "对话模型返回了 401。请检查它的密钥（OPENCLAW_LLM_KEY）。",
        ),
        (
            add_location("a {0}.zip", add_location("item 3", ErrorText(ErrorCode.TOO_MANY_PAGES, limit=9))),
            "a {0}.zip: item 3: It has more than the limit of 9 pages.",
            "a {0}.zip: item 3: 超过了 9 页的上限。",
        ),
        ("No such job.", "No such job.", "No such job."),
    ],
)
def test_a_stored_error_is_rendered_in_either_language(error, english, chinese):
    [stored_error] = deserialize_errors(serialize_errors([error]))
    for language, expected in (("zh-hans", chinese), ("en", english)):
        with translation.override(language):
            assert (stored_error, localize_error(stored_error)) == (english, expected)


def test_every_translation_has_its_templates_parameters():
    with translation.override("zh-hans"):
        for code in ErrorCode:
            assert get_parameter_names(translation.gettext(code.value)) == get_parameter_names(code.value), code


def test_every_error_is_created_with_its_templates_parameters():
    packages = [Path(__file__).parents[2] / name for name in ("accounts", "memory", "workers", "openclaw_site")]
    nodes = (
        node for package in packages for path in package.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    )
    calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call) and node.args and ast.unparse(node.args[0]).startswith("ErrorCode.")
    ]
    assert len(calls) > 150
    for call in calls:
        expected = get_parameter_names(ErrorCode[call.args[0].attr].value)
        assert expected <= {keyword.arg for keyword in call.keywords}, ast.unparse(call)


def test_a_problem_document_has_a_code(ann):
    assert ann.http.get("/sessions/absent").json()["code"] == "session_not_found"
    assert ann.http.post("/messages", json={}).json()["code"] == "validation_failed"
    assert ann.http.get("/absent").json()["code"] == "not_found"


def test_a_page_translates_the_errors_that_jobs_stored(person):
    ann = person(language="zh-hans")
    ann.upload("/attachments", "a.pdf", b"%PDF-1.7 broken")
    ann.upload("/imports", "a.json", b'[{"role": "user", "content": "Hello", "at": "never"}]')
    web_client = ann.create_browser_client()
    with translation.override("zh-hans"):
        assert translation.gettext(ErrorCode.PDF_DAMAGED.value) in web_client.get("/files").text
        assert translation.gettext(ErrorCode.INVALID_IMPORT_TIME.value) in web_client.get("/imports").text
