"""Pure parsers for ChatGPT exports, Claude exports and generic messages."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, add_location
from memory.inputs import parse_iso_time, validate_input
from memory.models import Role
from memory.text.scripts import normalise_text
from memory.transfer.records import Conversation, ConversationHeader, MessageRecord, Record, SkippedRecord

Fields = dict[str, Any]
MAX_MESSAGES_PER_RECORD = 500
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]|\u200b?【[^【】†]{1,20}†[^【】]{0,200}】\u200b?")
_ROLE_ALIASES = {"human": "user", "ai": "assistant", "bot": "assistant", "developer": "system"}
_FIELD_ALIASES = {
    "session": ("session", "session_id", "conversation_id"),
    "at": ("at", "timestamp", "created_at", "time", "date"),
    "content": ("content", "text"),
}


def derive_stable_id(*values: object) -> str:
    """Returns a deterministic id for an item that has none, so that repeated imports produce the same id."""
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:20]


def sanitize_text(text: str) -> str:
    """Replaces unpaired surrogates, which JSON allows, normalises line endings and strips whitespace."""
    return text.encode(errors="replace").decode().replace("\r\n", "\n").strip()


def parse_timestamp(value: Any, zone: tzinfo) -> datetime | None:
    if value is None or value == "":
        return None
    try:
        if isinstance(value, int | float):
            return parse_iso_time(datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC))
        # When the year comes first, the order of month and day is unambiguous.
        text = re.sub(
            r"^(\d{4})[/.年](\d\d?)[/.月](\d\d?)日?",
            lambda match: f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}",
            value.strip(),
        )
        parsed = parse_iso_time(re.sub(r" (?=\d:)", " 0", text))
    except ValueError, OverflowError, OSError:
        raise Invalid(ErrorCode.INVALID_IMPORT_TIME) from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)


def _build_conversation_records(
    session: str, title: Any, started_at: datetime | None, raw_messages: Iterable[Fields]
) -> Iterator[Record]:
    """To preserve order, a message whose timestamp is missing or decreases takes the previous message's."""
    header = validate_input(
        ConversationHeader,
        {"session": session, "title": sanitize_text(title)[:255] or None if isinstance(title, str) else None},
    )
    messages, latest_at = [], None
    for number, fields in enumerate(raw_messages, 1):
        latest_at = max(filter(None, [latest_at, fields.get("at")]), default=started_at)
        try:
            messages.append(validate_input(MessageRecord, fields | {"at": latest_at}))
        except Invalid as error:
            yield SkippedRecord(messages=1, error=add_location(f"Message {number}", error.detail))
    for offset in range(0, len(messages), MAX_MESSAGES_PER_RECORD):
        yield Conversation(**dict(header), messages=messages[offset : offset + MAX_MESSAGES_PER_RECORD])


def _get_active_branch(mapping: dict[str, Fields], node_id: Any) -> list[tuple[str, Fields]]:
    """Returns the nodes from the root to `node_id`, the displayed message, without edited or regenerated branches."""
    if node_id not in mapping:
        leaves = mapping.keys() - {node.get("parent") for node in mapping.values()}
        times = {
            key: (node.get("message") or {}).get("create_time") or 0 for key, node in mapping.items() if key in leaves
        }
        node_id = max(reversed(times), key=times.__getitem__, default=None)
    path: dict[str, Fields] = {}
    while node_id in mapping and node_id not in path:
        path[node_id] = mapping[node_id].get("message") or {}
        node_id = mapping[node_id].get("parent")
    return list(reversed(path.items()))


def _extract_visible_text(message: Fields) -> str:
    content, is_hidden = (
        message.get("content") or {},
        (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"),
    )
    if (
        is_hidden
        or message.get("recipient") not in (None, "all")
        or content.get("content_type") not in ("text", "multimodal_text")
    ):
        return ""
    texts = [
        part if isinstance(part, str) else part.get("text") or ""
        for part in content.get("parts") or ()
        if isinstance(part, str) or (part and part.get("content_type") == "audio_transcription")
    ]
    return sanitize_text(_CITATION.sub("", "\n".join(texts)))


def parse_chatgpt_conversation(item: Fields, zone: tzinfo) -> Iterator[Record]:
    if not isinstance(item.get("mapping"), dict):
        raise Invalid(ErrorCode.CONVERSATION_MAPPING_MISSING)
    messages = [
        {"id": key, "role": role, "content": text, "at": parse_timestamp(message.get("create_time") or None, zone)}
        for key, message in _get_active_branch(item["mapping"], item.get("current_node"))
        if (role := (message.get("author") or {}).get("role")) in (Role.USER, Role.ASSISTANT)
        and (text := _extract_visible_text(message))
    ]
    if item.get("is_do_not_remember"):
        yield SkippedRecord(messages=len(messages))
        return
    name = item.get("conversation_id") or item.get("id") or derive_stable_id(item.get("create_time"), messages[:1])
    yield from _build_conversation_records(
        f"chatgpt-{name}", item.get("title"), parse_timestamp(item.get("create_time"), zone), messages
    )


def _extract_content_text(content: Any) -> str:
    if isinstance(content, list):
        content = "\n\n".join(
            block["text"] for block in content if normalise_text(block.get("type") or "").strip() == "text"
        )
    return sanitize_text(content or "")


def parse_claude_conversation(item: Fields, zone: tzinfo) -> Iterator[Record]:
    messages = [
        {
            "id": message.get("uuid") or derive_stable_id(number, text),
            "role": _ROLE_ALIASES.get(message["sender"], message["sender"]),
            "content": text,
            "at": parse_timestamp(message.get("created_at"), zone),
        }
        for number, message in enumerate(item["chat_messages"])
        # `text` can contain model reasoning and placeholders, so it is used only when `content` has no blocks.
        if (text := _extract_content_text(message.get("content") or message.get("text")))
    ]
    name = item.get("uuid") or derive_stable_id(item.get("created_at"), messages[:1])
    yield from _build_conversation_records(
        f"claude-{name}", item.get("name"), parse_timestamp(item.get("created_at"), zone), messages
    )


def _get_aliased_field(item: Fields, name: str) -> Any:
    return next((item[key] for key in _FIELD_ALIASES[name] if item.get(key) is not None), None)


def lowercase_keys(item: Fields) -> Fields:
    return {key.strip().lower(): value for key, value in item.items()}


def parse_generic_message(item: Fields, zone: tzinfo, *, session: str, number: int) -> Iterator[Record]:
    """Parses one message. `session` is the default session name; `number` distinguishes messages with equal text."""
    role, text, at = (
        item["role"].strip().lower(),
        _extract_content_text(_get_aliased_field(item, "content")),
        parse_timestamp(_get_aliased_field(item, "at"), zone),
    )
    if text:
        fields = {"role": _ROLE_ALIASES.get(role, role), "content": text, "name": item.get("name") or None, "at": at}
        fields["id"] = (
            str(item["id"]) if item.get("id") is not None else derive_stable_id(at or number, fields["role"], text)
        )
        fields["expires_at"] = parse_timestamp(item.get("expires_at"), zone)
        yield validate_input(
            Conversation, {"session": str(_get_aliased_field(item, "session") or session), "messages": [fields]}
        )


def parse_generic_conversation(item: Fields, zone: tzinfo) -> Iterator[Record]:
    """Parses a conversation whose `messages` field is a list of generic messages."""
    session = str(
        _get_aliased_field(item, "session") or item.get("id") or f"import-{derive_stable_id(item['messages'][:2])}"
    )
    for number, message in enumerate(item["messages"]):
        yield from parse_generic_message(lowercase_keys(message), zone, session=session, number=number)
