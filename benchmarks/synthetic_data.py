"""Histories with planted details, and messages that need no memory. Both are model-labelled, in `data/`.

Each has two halves. Weights are fitted on the second half only, and figures come from the first.
"""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import histories
from benchmarks.histories import History, Message, Question
from memory.text.scripts import is_chinese

DATA_DIRECTORY = Path(__file__).with_name("data")
LANGUAGES = ("en", "zh")
# Details that are asked for in other words, and ones that are asked for in a few words with no "I" or "my".
KINDS = ("retention", "terse")
_FILLER_TURN_COUNT, _TURNS_PER_SESSION = 500, 10
_START_TIME = datetime(2025, 1, 6, 12, tzinfo=UTC)
_ACKNOWLEDGEMENT = {"en": "Got it, thanks for telling me.", "zh": "好的，我知道了。"}


def _read_data_file(kind: str, language: str) -> dict[str, list]:
    return json.loads((DATA_DIRECTORY / f"{kind}.{language}.json").read_bytes())


def build_all_histories(filler: list[Path], *, fitted: bool) -> list[History]:
    return [build_history(language, filler, fitted=fitted, kind=kind) for kind in KINDS for language in LANGUAGES]


def build_history(language: str, filler: list[Path], *, fitted: bool, kind: str = "retention") -> History:
    """Details among 500 other turns: the same person's, then other people's from the filler files."""
    details = _read_data_file(kind, language)["details"]
    details = details[len(details) // 2 :] if fitted else details[: len(details) // 2]
    filler_turns = [
        turn for path in filler for turn in histories.read_chats(path) if is_chinese(turn[0]) == (language == "zh")
    ]
    other_turns = [*_read_data_file("retention", language)["turns"], *(filler_turns[::-1] if fitted else filler_turns)][
        :_FILLER_TURN_COUNT
    ]
    if len(other_turns) < _FILLER_TURN_COUNT:
        raise SystemExit(f"The filler files hold too few turns in {language}.")
    turns = [(f"other-{n}", *turn) for n, turn in enumerate(other_turns)]
    rng = random.Random(fitted)
    for index, detail in enumerate(details):
        turns.insert(rng.randrange(len(turns)), (f"detail-{index}", detail["said"], _ACKNOWLEDGEMENT[language]))
    messages = []
    for index, (name, user_text, assistant_text) in enumerate(turns):
        session = index // _TURNS_PER_SESSION
        at = (_START_TIME + timedelta(days=3 * session)).isoformat()
        messages.append(Message(name, f"s{session}", "user", None, user_text, at))
        messages.append(Message(f"{name}-reply", f"s{session}", "assistant", None, assistant_text, at))
    asked_at = (_START_TIME + timedelta(days=180)).isoformat()
    questions = [Question(detail["asked"], [f"detail-{n}"], "planted", asked_at) for n, detail in enumerate(details)]
    return History(f"{kind}-{language}", kind, messages, questions)


def split_into_new_user_histories(full_history: History) -> list[History]:
    """Returns one history for each session that contains a planted detail, to simulate a new user."""
    sessions = {m.session for m in full_history.messages if m.id.startswith("detail-")}
    parts = [[m for m in full_history.messages if m.session == session] for session in sorted(sessions)]
    return [
        History(
            full_history.id,
            "new users",
            part,
            [q for q in full_history.questions if q.evidence[0] in {m.id for m in part}],
        )
        for part in parts
    ]


def load_memory_independent_messages(language: str, *, fitted: bool) -> list[str]:
    data = _read_data_file("gate", language)
    return (data["small_talk"] + data["general"])[fitted::2]


def load_near_misses(history: History) -> list[str]:
    """General questions, each of which shares a word with one of the history's details."""
    contents = {message.content for message in history.messages}
    return [
        detail["near_miss"]
        for language in LANGUAGES
        for detail in _read_data_file("terse", language)["details"]
        if detail["said"] in contents
    ]
