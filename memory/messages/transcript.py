"""Formats messages for the prompts of memory jobs."""

import json
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from memory.messages.message_loader import DecryptedMessage


def format_numbered_transcript(messages: Sequence[DecryptedMessage], timezone: ZoneInfo) -> str:
    """One line per message. Content is JSON-encoded, so it cannot imitate another line or speaker."""
    lines = []
    for number, message in enumerate(messages, 1):
        speaker = f"{message.role.value} {_quote_as_json(message.name)}" if message.name else message.role.value
        lines.append(
            f"{number}. [{message.at.astimezone(timezone):%Y-%m-%d %a}] {speaker}: {_quote_as_json(message.content)}"
        )
    return "\n".join(lines)


def _quote_as_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
