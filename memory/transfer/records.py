"""The record types that every import is parsed into and every export is serialised from."""

import re
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from memory.chunks.export import ChunkRecord
from memory.facts.export import FactRecord, StatementRecord
from memory.inputs import ErrorString, Name, SessionName, StoredTimestamp, limit_message_size
from memory.models import Role
from memory.summaries.summary import Note

# The validation context of native exports. They contain derived values, such as a reply or a time converted to UTC,
# that can be outside the limits on what callers send.
NATIVE_EXPORT_CONTEXT = "own export"
type SkipReason = Literal["present", "forgotten", "expired", "excluded", "invalid"]


def _validate_third_party_message_size(text: str, info: ValidationInfo) -> str:
    return text if info.context == NATIVE_EXPORT_CONTEXT else limit_message_size(text)


# Extra fields are those that a derived type adds to an export.
class MessageRecord(BaseModel, extra="allow"):
    id: Name
    role: Role
    content: Annotated[str, AfterValidator(_validate_third_party_message_size)]
    name: Name | None = None
    at: StoredTimestamp | None = None
    expires_at: StoredTimestamp | None = None
    # Whether the session's summary includes this message.
    folded: bool = False
    quarantined: bool = False
    # Data derived from the message. If None, it is derived as for a new message.
    chunks: list[ChunkRecord] | None = Field(None, max_length=20_000)
    statements: list[StatementRecord] | None = None


class ConversationHeader(BaseModel, extra="allow"):
    session: SessionName
    title: Name | None = None
    summary: list[Note] = Field([], max_length=2000)
    released_secrets: list[str] = []

    @model_validator(mode="after")
    def _validate_note_timezones(self) -> Self:
        if any(note.expires_at and note.expires_at.tzinfo is None for note in self.summary):
            raise ValueError("a note's time needs an offset")
        return self


class Conversation(ConversationHeader):
    """A long conversation is split into several records with the same header fields."""

    messages: list[MessageRecord]

    @model_validator(mode="after")
    def _reject_document_messages(self) -> Self:
        if any(message.role == Role.DOCUMENT for message in self.messages):
            raise ValueError("a conversation cannot hold a file's pages")
        return self

    def prefix_session_name(self, space_name: str) -> Conversation:
        """Returns a copy with `space_name` prefixed to `session`, to avoid a collision with a private session."""
        prefix = "".join(character for character in space_name[:40] if character.isprintable() and character != "/")
        return self.model_copy(update={"session": f"{prefix}: {self.session}"[:255]})


class Document(BaseModel):
    """An attachment. Its messages are its pages."""

    id: UUID
    name: Name | None = None
    # The original file's path in the export archive, or None if the original was erased.
    file: str | None = None
    pages: int = Field(ge=0, le=10**6)
    created_at: StoredTimestamp
    messages: list[MessageRecord]
    data: SkipJsonSchema[bytes | None] = Field(None, exclude=True)

    @model_validator(mode="after")
    def _validate_page_messages(self) -> Self:
        if not all(
            m.role == Role.DOCUMENT and re.match(r"[0-9]{1,4} ", m.id) and not m.statements for m in self.messages
        ):
            raise ValueError("its messages must be pages")
        return self


class SkippedRecord(BaseModel):
    """A count of messages that are not imported: invalid if `error` is set, otherwise deliberately excluded."""

    messages: int
    error: ErrorString | None = None

    @property
    def reason(self) -> SkipReason:
        return "invalid" if self.error else "excluded"


class SharedRecord(BaseModel):
    """An exported record from a shared space, which may still contain it."""

    space_id: UUID
    space_name: str
    record: Conversation | Document | FactRecord


Record = Conversation | Document | FactRecord | SharedRecord | SkippedRecord
