"""The source of a memory, identified by the client's session name and message id."""

from uuid import UUID

from pydantic import BaseModel

from accounts import sql
from accounts.keys import SpaceKeys
from memory.models import Message, Role, Session

# A file's session has the file id as its name and the file name as its title.
# The client ids of its messages start with the page number, or with 0 if they have no page.
FILE_NAME_CLIENT_ID, CAPTION_CLIENT_ID = "0 name", "0 caption"
# The columns that `decrypt_source` takes, from the tables that `build_source_join_sql` joins.
SOURCE_COLUMNS = "m.id, m.client_id, s.id, s.name, m.role, s.title"


def build_source_join_sql(alias: str) -> str:
    """Joins from a row that has a `message_id` to its message, `m`, and that message's session, `s`."""
    message_join = sql.build_lookup_join("memory_message", "m", alias, id=f"{alias}.message_id")
    return f"{message_join} {sql.build_lookup_join('memory_session', 's', 'm', id='m.session_id')}"


class InConversation(BaseModel):
    session: str
    message: str


class InFile(BaseModel):
    attachment: UUID
    name: str | None
    page: int | None


Source = InConversation | InFile


def decrypt_source(
    keys: SpaceKeys, message_id: UUID, client_id: bytes, session_id: UUID, name: bytes, role: str, title: bytes | None
) -> Source:
    session = Session.decrypt_value(keys, "name", session_id, name)
    message = Message.decrypt_value(keys, "client_id", message_id, client_id)
    if role != Role.DOCUMENT:
        return InConversation(session=session, message=message)
    file_name = Session.decrypt_value(keys, "title", session_id, title) if title else None
    return InFile(attachment=UUID(session), name=file_name, page=int(message.split()[0]) or None)
