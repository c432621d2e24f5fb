"""The shape of a rule, and of one language's rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    predicate: str
    # Matches all of a clause after its subject. `o` is the object; `kind` a pet's species.
    pattern: re.Pattern[str]
    accepts: Callable[[str], object] = bool
    retracts: bool = False
    # Whether the object may be a list of several.
    lists: bool = False
    # In place of the predicate's own sentence.
    sentence: str = ""


@dataclass(frozen=True)
class Language:
    # Words before and after a clause that do not change it.
    lead: re.Pattern[str]
    tail: re.Pattern[str]
    # Matches a clause's subject. `kin` or `other_kin` is a relative, `name` or `other_name` theirs,
    # and `same` a pronoun for the last one.
    subject: re.Pattern[str]
    separator: re.Pattern[str]
    # "Remember that ...", with the words to remember as `o`.
    remember: re.Pattern[str]
    is_name: Callable[[str], bool]
    rules: list[Rule]
    # Whether a clause with no subject continues the one before it.
    drops_subjects: bool
