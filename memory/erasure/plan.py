"""The data to erase from one space. A plan contains ids and character offsets, but no text."""

from collections.abc import Collection
from uuid import UUID

from pydantic import BaseModel

from accounts.keys import SpaceKeys
from memory.messages.message_loader import DecryptedMessage
from memory.text import spans
from memory.text.spans import Span


class MessageRedaction(BaseModel):
    # The digest of the message content at planning time. `spans` are valid only for that content.
    digest: str
    spans: list[Span]
    # The replacement text for each span.
    mark: str = ""


class Plan(BaseModel):
    space: UUID
    messages: set[UUID] = set()
    cuts: dict[UUID, MessageRedaction] = {}
    # Facts that are erased with all their versions, and individual statements.
    facts: set[UUID] = set()
    statements: set[UUID] = set()
    # Statements and facts that are retained although their source text is erased.
    spared: set[UUID] = set()
    # Sessions whose summary or title is erased, whether or not their messages are.
    headings: set[UUID] = set()
    # Sessions that are deleted once they are empty, even if they are off the record.
    closing: set[UUID] = set()
    # Unprocessed uploads. A processed file is deleted with its page messages.
    files: set[UUID] = set()

    def add_redaction(
        self, keys: SpaceKeys, message: DecryptedMessage, removed_spans: list[Span], replacement: str = ""
    ) -> None:
        if removed_spans and message.id not in self.messages:
            existing_spans = self.cuts[message.id].spans if message.id in self.cuts else []
            self.cuts[message.id] = MessageRedaction(
                digest=hash_message_content(keys, message),
                spans=spans.merge_spans(existing_spans + removed_spans),
                mark=replacement,
            )

    def get_removed_spans(self, message: DecryptedMessage) -> list[Span]:
        if message.id in self.messages:
            return [(0, len(message.content))]
        return self.cuts[message.id].spans if message.id in self.cuts else []

    def get_affected_message_ids(self) -> set[UUID]:
        return self.messages | self.cuts.keys()

    def exclude_ids(self, ids: Collection[UUID]) -> Plan:
        """Returns a copy without the messages, facts, statements and sessions in `ids`."""
        retained_ids = set(ids)
        return Plan(
            space=self.space,
            messages=self.messages - retained_ids,
            cuts={message_id: cut for message_id, cut in self.cuts.items() if message_id not in retained_ids},
            facts=self.facts - retained_ids,
            statements=self.statements - retained_ids,
            spared=self.spared | retained_ids,
            headings=self.headings - retained_ids,
            closing=self.closing,
            files=self.files,
        )


def hash_message_content(keys: SpaceKeys, message: DecryptedMessage) -> str:
    return keys.compute_digest("cut", message.content).hex()
