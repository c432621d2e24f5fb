"""Detects and redacts passwords, keys and card numbers in text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

PLACEHOLDER = "[secret]"
SecretKind = Literal["password", "key", "card"]

_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s:,]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?<![A-Za-z0-9_-])(?:(?:sk|pk|rk)[-_](?=[\w-]{0,200}\d)[\w-]{16,}"
    r"|(?:gh[pousr]|github_pat|hf|ocm|npm)_[\w-]{20,}|glpat-[\w-]{16,}"
    r"|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA|LTAI)[A-Za-z0-9]{12,}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"
    r"|(?<=Bearer )[\w.~+/=-]{20,}",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{1,100}:([^\s@/]{3,200})@")
_LABELLED_SECRET = re.compile(
    r"(?:(?<![A-Za-z])(?:(?P<password>pass(?:word|wd|code|phrase)|pwd|pin(?: code| number)?|cvv|cvc)"
    r"|(?:api|secret|access|private)"
    r"[ _-]?(?:key|token)|(?:client[ _])?secret(?=[\"']?\s?[:=])|token)(?![A-Za-z])[\"']?"
    r"(?: (?:for|to|on|of|at) (?:[\w.@'-]+ ){0,4}?[\w.@'-]+)?\s{0,3}(?:(?:is now|is|was|to)\b:?|[:=：是为]"
    r"|(?<=\s)(?=\S{0,30}\d))"
    r"|(?:(?P<chinese>密码|口令)|[密秘]钥|令牌)\s?(?:就?是|为|[改换设][成为]了?|设置[成为])?\s?[:：=]?)\s{0,3}"
    r"(?:[\"“'‘`「](?P<quoted>[^\"”'’`」\n]{3,200})[\"”'’`」]"
    r"|(?P<bare>[!-~]{3,200})(?P<more>(?: [a-z]{2,12}){2,5}(?=[.!]?\s*$))?)",
    re.IGNORECASE | re.MULTILINE,
)
# Words that describe a password, and placeholders for one in source code.
_NON_SECRET_VALUE = re.compile(
    r"(?:not?|too|the|an?|my|your|very|really|so|still|just|now|also|in|on|at|that|this|what|being|wrong|weak"
    r"|strong|long|short|safe"
    r"|secure|insecure|incorrect|invalid|correct|empty|blank|same|different|hard|easy|good|bad|fine|old|new"
    r"|none|null|true|false|str"
    r"|string|password|case|sensitive|one|something|always|never|only|about|get|log|use|make|access|reset"
    r"|change|\w{3,}(?:ed|ing|ly|ble))"
    r"|[$<{%].*|[^(\[]*[(\[].*|[*x.]+|\w+\.\w+\.\w+",
    re.IGNORECASE,
)
_CARD = re.compile(r"(?<![\dA-Za-z.-])[2-68]\d{3}(?:[ -]?\d){10,15}(?![\dA-Za-z])")
# The prefixes and lengths that networks issue: Visa; Mastercard and Mir; Amex; Diners; JCB; the rest, with UnionPay.
_ISSUED_NUMBER = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
    r"|35\d{14,17}|(?:5[06-8]|6\d|81)\d{14,17}"
)
# Every group but the last has at least four digits, unlike those of a date or a list of numbers.
_CARD_GROUPS = re.compile(r"(?:\d{4,15}[ -]){0,4}\d{1,19}")
_MIN_SERIES_LENGTH = 4


class SecretMatch(NamedTuple):
    kind: SecretKind
    value: str
    start: int


def _is_luhn_valid(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + n % 2), 10)) for n, digit in enumerate(reversed(digits))) % 10 == 0


def _find_card_candidates(text: str) -> Iterator[tuple[SecretMatch, bool]]:
    """Yields the numbers that have a card's format, each with whether its check digit is valid."""
    for match in _CARD.finditer(text):
        # An expiry date or a code may follow the number after a space.
        for end in [match.end(), *(match.start() + gap.start() for gap in re.finditer(" ", match[0]))]:
            digits = re.sub(r"\D", "", number := text[match.start() : end])
            if _ISSUED_NUMBER.fullmatch(digits) and _CARD_GROUPS.fullmatch(number):
                yield SecretMatch("card", number, match.start()), (is_valid := _is_luhn_valid(digits))
                if is_valid:
                    break


def _find_cards(text: str) -> list[SecretMatch]:
    """Ignores a series of identifiers that mostly fail the Luhn check, since one in ten passes by chance."""
    series: dict[tuple[int, str], dict[str, tuple[SecretMatch, bool]]] = defaultdict(dict)
    for candidate, is_valid in _find_card_candidates(text):
        series[len(candidate.value), candidate.value[0]].setdefault(candidate.value, (candidate, is_valid))
    cards = []
    for numbers in series.values():
        valid_cards = [candidate for candidate, is_valid in numbers.values() if is_valid]
        cards += valid_cards if len(numbers) < _MIN_SERIES_LENGTH or 2 * len(valid_cards) >= len(numbers) else []
    return cards


def _find_labelled_secrets(text: str) -> Iterator[SecretMatch]:
    for match in _LABELLED_SECRET.finditer(text):
        kind: SecretKind = "password" if match["password"] or match["chinese"] else "key"
        value = match["quoted"] or match["bare"].rstrip(".,;?)")
        is_passphrase = (
            match["more"] and value.isalpha() and not any(map(_NON_SECRET_VALUE.fullmatch, match["more"].split()))
        )
        if is_passphrase and kind == "password":
            value += match["more"]
        elif _NON_SECRET_VALUE.fullmatch(value) and not (match["quoted"] and value.isalnum()):
            continue
        is_pin = (match["password"] or "").lower().startswith(("pin", "cv"))
        if len(value) >= (3 if kind == "password" else 12) and (value.isdigit() or not is_pin):
            yield SecretMatch(kind, value, match.start())


def find_secrets(text: str) -> list[SecretMatch]:
    matches = [SecretMatch("key", match[0].strip(), match.start()) for match in _KEY.finditer(text)]
    matches += [SecretMatch("password", match[1], match.start()) for match in _URL_PASSWORD.finditer(text)]
    matches += [*_find_cards(text), *_find_labelled_secrets(text)]
    return list({secret.value: secret for secret in reversed(matches)}.values())


def compile_value_pattern(value: str) -> re.Pattern[str]:
    # The PIN 123 must not match inside 51234.
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])" if len(value) < 8 else re.escape(value))


def redact_values(text: str, values: Iterable[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        if value in text:
            text = compile_value_pattern(value).sub(PLACEHOLDER, text)
    return text
