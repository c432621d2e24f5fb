"""A change to the content of a stored message."""

from dataclasses import dataclass
from functools import cached_property

from memory.messages.message_loader import DecryptedMessage
from memory.text import redaction
from memory.text.spans import Span


@dataclass(frozen=True)
class MessageEdit:
    # Loaded with `verbatim=True`, so it includes held secrets.
    message: DecryptedMessage
    removed_spans: list[Span]
    replacement: str = ""

    @cached_property
    def new_content(self) -> str:
        return redaction.remove_spans(self.message.content, self.removed_spans, self.replacement)
