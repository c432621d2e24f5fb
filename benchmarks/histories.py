"""The data that benchmarks read: one user's history on each line, with questions and their evidence."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from memory.text import sentences


@dataclass(frozen=True)
class Message:
    id: str
    session: str
    role: str
    name: str | None
    content: str
    at: str


@dataclass(frozen=True)
class Question:
    text: str
    evidence: list[str]
    category: str
    at: str


@dataclass(frozen=True)
class History:
    id: str
    dataset: str
    messages: list[Message]
    questions: list[Question]


def read_histories(paths: list[Path]) -> list[History]:
    lines = [(path, line) for path in paths for line in path.read_text(encoding="utf-8-sig").splitlines()]
    return [_parse_history(json.loads(line), path.stem) for path, line in lines if line.strip()]


def _parse_history(record: dict[str, Any], dataset: str) -> History:
    messages = [
        Message(m["id"], session["id"], m["role"], m.get("name"), m["content"], session["started_at"])
        for session in record["sessions"]
        for m in session["messages"]
    ]
    message_ids = {message.id for message in messages}
    questions = [
        Question(q["question"], evidence, q["category"], q["asked_at"])
        for q in record["questions"]
        if (evidence := [message for message in q["evidence"] if message in message_ids])
    ]
    return History(record["id"], dataset, messages, questions)


def read_chats(path: Path) -> list[tuple[str, str]]:
    """Turns of a user and an assistant, from histories or from a MemoryBank file (`.json`)."""
    if path.suffix == ".json":
        days = [day for person in json.loads(path.read_bytes()).values() for day in person["history"].values()]
        return [(turn["query"], turn["response"]) for day in days for turn in day]
    pairs = [pair for history in read_histories([path]) for pair in pairwise(history.messages)]
    return [
        (first.content, second.content) for first, second in pairs if (first.role, second.role) == ("user", "assistant")
    ]


def generate_messages(histories: list[History], size: int) -> list[Message]:
    """Returns `size` distinct messages: those of `histories`, then copies with a random last sentence."""
    originals = [(history.id, message) for history in histories for message in history.messages]
    endings = [sentences.split_sentences(message.content)[-1] for _, message in originals]
    rng, messages_by_text = random.Random(0), {}
    for iteration in count():
        for history, original in originals:
            text = (
                "".join(sentences.split_sentences(original.content)[:-1]) + rng.choice(endings)
                if iteration
                else original.content
            )
            at = (datetime.fromisoformat(original.at) - timedelta(days=iteration)).isoformat()
            messages_by_text.setdefault(
                text,
                Message(
                    str(len(messages_by_text)),
                    f"{history}-{original.session}-{iteration}",
                    original.role,
                    original.name,
                    text,
                    at,
                ),
            )
            if len(messages_by_text) == size:
                return list(messages_by_text.values())
    raise AssertionError


def generate_questions(histories: list[History]) -> Iterator[str]:
    """Yields the questions of `histories`, then repeats them with a numeric suffix."""
    texts = list(dict.fromkeys(question.text for history in histories for question in history.questions))
    # Some data sets give a whole dialogue as the question. Those time the embedder rather than the search.
    texts = [text for text in texts if "\n" not in text]
    random.Random(0).shuffle(texts)
    return (f"{text} {iteration or ''}".strip() for iteration in range(100) for text in texts)
