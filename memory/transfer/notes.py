"""Pure parsers for other assistants' notes about a user: mem0 memories and Markdown memory files.

A note is stored as a user message. It yields a fact only if it refers to the user, since its "I" may be the assistant.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.utils.timezone import now

from accounts.errors import Invalid
from memory.extraction import by_rules
from memory.facts.export import StatementRecord
from memory.inputs import validate_input
from memory.messages.message_loader import DecryptedMessage
from memory.models import Role
from memory.text import sentences, tokens
from memory.transfer import chats
from memory.transfer.records import Conversation, Record, SkippedRecord

_FIRST_PERSON_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), opening)
    for pattern, opening in {
        r"(?:the )?user['’]s (?=\w)": "My ",
        r"(?:the )?user |(?=(?:is|lives|likes|loves|enjoys|dislikes|hates|works|has|takes|moved) )": "I ",
        r"(?=(?:name|birthday|hometown) is )": "My ",
        r"(?=allergic )": "I am ",
        r"用户|(?=住在|喜欢|不喜欢|对.{1,40}过敏)": "我",
    }.items()
]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _extract_statements(text: str, at: datetime, zone: ZoneInfo) -> Iterator[StatementRecord]:
    for sentence in map(str.strip, sentences.split_sentences(text)):
        for pattern, replacement in _FIRST_PERSON_REWRITES:
            if match := pattern.match(sentence):
                remainder = sentence[match.end() :]
                rewritten = replacement + remainder[:1].lower() + remainder[1:]
                message = DecryptedMessage(
                    UUID(int=0), UUID(int=0), 0, Role.USER, None, rewritten, tokens.count_tokens(rewritten), at, 0, None
                )
                for claim in by_rules.propose(message, zone):
                    yield StatementRecord(claim=claim.model_copy(update={"quote": sentence}))
                break


def _build_note_record(session: str, text: str, zone: ZoneInfo, *, heading: str = "", **fields: Any) -> Conversation:
    statements = list(_extract_statements(text, fields.get("at") or now(), zone))
    for statement in statements:
        statement.expires_at = fields.get("expires_at")
    content = f"{heading}: {text}" if heading else text
    message = {
        "role": Role.USER,
        "content": content,
        "statements": statements,
        "id": chats.derive_stable_id(content),
    } | fields
    return validate_input(Conversation, {"session": session, "messages": [message]})


def parse_mem0_memory(item: dict[str, Any], zone: ZoneInfo) -> Iterator[Record]:
    text, at = (
        chats.sanitize_text(item["memory"]),
        chats.parse_timestamp(item.get("created_at") or item.get("updated_at"), zone),
    )
    # mem0 keeps the id when it rewrites a memory, so the derived id includes the text.
    fields: dict[str, Any] = {
        "id": chats.derive_stable_id(item.get("id"), text),
        "expires_at": chats.parse_timestamp(item.get("expiration_date"), zone),
    }
    yield from [_build_note_record("mem0", text, zone, at=at, **fields)] if text else []


def _find_date(text: str, zone: ZoneInfo) -> datetime | None:
    with suppress(Invalid):
        return chats.parse_timestamp(match[0], zone) if (match := _ISO_DATE.search(text)) else None
    return None


def parse_markdown_notes(name: str, text: str, zone: ZoneInfo) -> Iterator[Record]:
    """Yields one note per paragraph or list item, prefixed with its heading.

    A date in `name` or in a heading sets the timestamp of the notes that follow.
    """
    from markdown_it import MarkdownIt

    session = "notes-" + re.sub(r"\W+", "-", name.rpartition(".")[0] or name).casefold()[:200]
    at, heading = _find_date(name, zone), ""
    blocks = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text.replace("\xa0", " "))
    for previous_block, block in zip([None, *blocks], blocks, strict=False):
        content = chats.sanitize_text(block.content) if block.type in ("inline", "fence", "code_block") else ""
        if previous_block and previous_block.type == "heading_open":
            day = _find_date(content, zone)
            at, heading = day or at, "" if day or previous_block.tag == "h1" else content[:80]
        elif content:
            try:
                yield _build_note_record(session, content, zone, heading=heading, at=at)
            except Invalid as error:
                yield SkippedRecord(messages=1, error=error.detail)
