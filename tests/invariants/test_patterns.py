"""Every regular expression in the source takes linear time on the worst inputs that its structure allows."""

import ast
import dataclasses
import importlib
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

from tests.support.worst_case import find_superlinear_input

ROOT = Path(__file__).parents[2]
SOURCE_PATHS = [
    path.relative_to(ROOT)
    for package in ("accounts", "memory", "openclaw_site", "workers")
    for path in sorted((ROOT / package).rglob("*.py"))
    if re.search(r"(?m)^import re$|\bcompile_ignore_case\(", path.read_text())
]
ANCHORED_METHODS = {"match", "fullmatch"}
METHODS = {*ANCHORED_METHODS, "search", "sub", "split", "findall", "finditer"}
# Values for the local variables in patterns that are built at run time.
SAMPLE_LOCALS = {
    "grounding._find_phrase": {"escaped_words": ["a", "a"]},
    "grounding._is_about_subject": {
        "name_after_relation": r"mum(?:is|\W){0,8}Ann",
        "name_before_relation": r"Ann\W{0,8}mum",
    },
    "rules_chinese._is_place": {"names": ["北京", "北京市"]},
    "rules_chinese._is_body": {"suffix": "公司|集团"},
    "rewriting.locate_chunks": {"secret_pattern": r"(?>aa|\[secret\])", "text": "a [secret] a [secret]"},
    "detection._compile_keyword_pattern": {"alternatives": ["a a", "我"]},
    "secrets.compile_value_pattern": {"value": "aaaa"},
    "redaction.find_spans_by_quote": {"quote": "a a"},
    "description_matching._literal_pattern": {"body": r"a\s+a", "allows_substring": False, "boundary": "[a-z0-9]"},
    "description_matching.__init__": {"keywords": "home|家"},
}


def find_nodes(path, node_type):
    return [node for node in ast.walk(ast.parse((ROOT / path).read_text())) if isinstance(node, node_type)]


@cache
def get_methods_by_name():
    """The methods that the source calls on each name, and "findall" if the name is passed to a function."""
    methods = defaultdict(set)
    for node in (node for path in SOURCE_PATHS for node in find_nodes(path, ast.expr)):
        if isinstance(node, ast.Attribute) and node.attr in METHODS:
            methods[ast.unparse(node.value).rpartition(".")[2]].add(node.attr)
        elif isinstance(node, ast.Call):
            for argument in node.args:
                methods[ast.unparse(argument)].add("findall")
    return methods


def find_compiled_patterns(value, name):
    """Yields (pattern, methods) for the patterns inside a module's global variable."""
    if isinstance(value, re.Pattern):
        # "pattern" is the field of `Rule`, and also a common local name.
        yield value, {"fullmatch"} if name == "pattern" else get_methods_by_name().get(name) or {"findall"}
    elif isinstance(getattr(value, "__self__", None), re.Pattern):
        yield value.__self__, {value.__name__}
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from find_compiled_patterns(item, "")
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from find_compiled_patterns(getattr(value, field.name), field.name)


def find_inline_patterns(path, namespace):
    """Yields (pattern, methods) for the patterns inside functions."""
    for function in find_nodes(path, ast.FunctionDef | ast.AsyncFunctionDef):
        # What these two return is stored in global variables.
        for call in [] if function.name in ("compile_ignore_case", "_rule") else ast.walk(function):
            name = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
            if name in ("compile_ignore_case", "re.compile", *(f"re.{method}" for method in METHODS)):
                source = eval(
                    ast.unparse(call.args[0]), namespace | SAMPLE_LOCALS.get(f"{path.stem}.{function.name}", {})
                )
                flags = re.IGNORECASE | re.MULTILINE * ("MULTILINE" in ast.unparse(call))
                yield re.compile(source, flags), {name.removeprefix("re.")}


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=str)
def test_every_pattern_is_linear(path):
    namespace = vars(importlib.import_module(".".join(path.with_suffix("").parts)))
    assigned = {node.id for node in find_nodes(path, ast.Name) if isinstance(node.ctx, ast.Store)} & namespace.keys()
    patterns = [entry for name in sorted(assigned) for entry in find_compiled_patterns(namespace[name], name)]
    failures = []
    for pattern, methods in [*patterns, *find_inline_patterns(path, namespace)]:
        text_pattern = re.compile(pattern.pattern.decode()) if isinstance(pattern.pattern, bytes) else pattern
        if slow_input := find_superlinear_input(
            text_pattern, {m if m in ANCHORED_METHODS else "findall" for m in methods}
        ):
            failures.append(f"{slow_input} on {pattern.pattern!r}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("source", "method"),
    [
        (r"(?:\d{1,4}|and)+$", "findall"),
        (r"我(?:刚刚?|也)*住", "fullmatch"),
        (r"\s*$", "findall"),
        (r"a.+?b.+c", "match"),
    ],
)
def test_exponential_and_quadratic_patterns_are_detected(source, method):
    assert find_superlinear_input(re.compile(source), [method])


@pytest.mark.parametrize("text", [f"except {'40417' * 12} please", f"我{'刚' * 60}下班", "okay " * 70 + "?x"])
def test_a_short_repetitive_message_is_answered_and_processed(text, ann, model):
    assert ann.chat(text) == "Noted."
    ann.wait_for_jobs()
