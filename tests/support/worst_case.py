"""Finds inputs on which a regular expression takes more than linear time, from the expression's own parse tree.

A backtracking matcher is slow only on a prefix that reaches a repetition, many copies of something that the
repetition accepts, and a suffix that makes the match fail. Every repetition is tried with each of its alternatives.
"""

import re
import signal
import time
from itertools import product
from re import _constants as op
from re import _parser

_ALPHABET = "a1 我A.,\n-'!_，:\"/[(<{*@x。"
_CATEGORIES = {
    op.CATEGORY_DIGIT: r"\d",
    op.CATEGORY_NOT_DIGIT: r"\D",
    op.CATEGORY_SPACE: r"\s",
    op.CATEGORY_NOT_SPACE: r"\S",
    op.CATEGORY_WORD: r"\w",
    op.CATEGORY_NOT_WORD: r"\W",
}
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_SUFFIXES = ("\0", "\nq☃")
_MAX_SAMPLES = 80
_INPUT_LENGTH, _GROWTH_FACTOR = 2000, 8
# Linear time multiplies by 8 and quadratic time by 64. Times are the thread's CPU time, so load does not count.
_MAX_RATIO, _MIN_SECONDS, _TIMEOUT_SECONDS = 28, 0.0005, 2


def _is_in_set(character, items):
    matched = any(
        (kind is op.LITERAL and ord(character) == value)
        or (kind is op.RANGE and value[0] <= ord(character) <= value[1])
        or (kind is op.CATEGORY and re.match(_CATEGORIES[value], character))
        for kind, value in items
    )
    return matched != (items[0][0] is op.NEGATE)


def _get_children(kind, value):
    if kind is op.BRANCH:
        return value[1]
    return [value] if kind is op.ATOMIC_GROUP else [value[-1]] if kind is op.SUBPATTERN or kind in _REPEATS else []


def _sample_node(kind, value):
    if kind is op.LITERAL:
        return [chr(value)]
    if kind in (op.ANY, op.NOT_LITERAL, op.IN):
        items = value if kind is op.IN else [(op.NEGATE, None), (op.LITERAL, value or 10)]
        literals = [
            chr(item[0] if name is op.RANGE else item) for name, item in items if name in (op.LITERAL, op.RANGE)
        ]
        return [character for character in dict.fromkeys([*_ALPHABET, *literals[:3]]) if _is_in_set(character, items)]
    samples = [sample for child in _get_children(kind, value) for sample in _sample_sequence(child)]
    if kind in _REPEATS:
        samples = [sample * value[0] for sample in samples] + samples
    return list(dict.fromkeys(samples))[:_MAX_SAMPLES] or [""]


def _sample_sequence(nodes):
    """Strings that the sequence accepts, ignoring assertions. Each varies one node."""
    choices = [_sample_node(*node) or [""] for node in nodes]
    first = [samples[0] for samples in choices]
    variants = ("".join([*first[:n], s, *first[n + 1 :]]) for n, samples in enumerate(choices) for s in samples)
    return list(dict.fromkeys(variants))[:_MAX_SAMPLES] or [""]


def _generate_pumps(nodes, prefix=""):
    """Yields (prefix, string to repeat)."""
    literal = ""
    for index, (kind, value) in enumerate(nodes):
        if kind in _REPEATS and value[1] > 3:
            following = _sample_sequence(nodes[index + 1 : index + 3])[0]
            for body in filter(None, _sample_sequence(value[2])):
                for pump in (body, prefix + body, body + following, literal + body, f"{prefix}{body} "):
                    yield prefix, pump
            yield prefix, prefix or " "
        for child in [value[1]] if kind in (op.ASSERT, op.ASSERT_NOT) else _get_children(kind, value):
            yield from _generate_pumps(child, prefix)
        literal = (_sample_node(kind, value) or [""])[0]
        prefix += literal


def _raise_timeout(*_):
    raise TimeoutError


def _measure_seconds(pattern, method, text):
    previous_handler = signal.signal(signal.SIGVTALRM, _raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, _TIMEOUT_SECONDS)
    try:
        started = time.thread_time()
        getattr(pattern, method)(text)
        return time.thread_time() - started
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)


def _is_superlinear(pattern, method, prefix, pump, suffix):
    short_input, long_input = (
        prefix + pump * (_INPUT_LENGTH * scale // len(pump)) + suffix for scale in (1, _GROWTH_FACTOR)
    )
    try:
        return all(
            (seconds := _measure_seconds(pattern, method, short_input)) > _MIN_SECONDS
            and _measure_seconds(pattern, method, long_input) > _MAX_RATIO * seconds
            for _ in range(3)
        )
    except TimeoutError:
        return True


def find_superlinear_input(pattern, methods):
    """Returns (method, prefix, repeated string, suffix), or None."""
    pumps = dict.fromkeys(_generate_pumps(_parser.parse(pattern.pattern, pattern.flags)))
    inputs = ((method, *pump, suffix) for method, pump, suffix in product(methods, pumps, _SUFFIXES))
    return next((arguments for arguments in inputs if _is_superlinear(pattern, *arguments)), None)
