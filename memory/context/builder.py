"""Builds the prompt for one turn: instructions and memory, the window, then the new message.

For any input, the prompt fits in the model's context window minus the reserved tokens.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from accounts import scope, sql
from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory.chunks import queries
from memory.context import attached_files, memory_selection, render
from memory.context.memory_selection import MemoryCandidates
from memory.context.render import MemoryBlock
from memory.inputs import ErrorString
from memory.messages import expiry, message_loader, window
from memory.messages.message_loader import DecryptedMessage
from memory.models import Role, Version
from memory.providers.chat_model import PromptMessage
from memory.retrieval import query_patterns, search
from memory.retrieval.query import Query
from memory.retrieval.results import Memory
from memory.summaries import summariser, summary
from memory.text import tokens
from memory.text.filler import is_filler

# The token limit of the memory block, and the part of it reserved for the preamble.
_MAX_MEMORY_TOKENS = 1500
_FRAME_TOKENS = 90
# The number of preceding messages, and the tokens of each, added to the search text of a follow-up.
_EARLIER_MESSAGES, _EARLIER_TOKENS = 4, 40


class Context(BaseModel):
    messages: list[PromptMessage]
    used: list[Memory]
    tokens: int
    notices: list[ErrorString] = Field([], description="What did not fit into the prompt. Show these to the user.")
    # The earlier messages included in the prompt.
    window: SkipJsonSchema[list[DecryptedMessage]] = Field([], exclude=True)


def _count_message_tokens(texts: Iterable[str]) -> int:
    return sum(tokens.count_tokens(text) + window.MESSAGE_OVERHEAD_TOKENS for text in texts)


def _load_session_state(
    keys: SpaceKeys, name: str
) -> tuple[list[window.MessageHeader], summary.Summary | None, list[UUID]]:
    """Returns the session's newest message headers, its summary, and the ids of the files attached to its turns."""
    rows = sql.execute_query(
        "SELECT id, summary, attachment_ids FROM memory_session WHERE space_id = %s AND name_digest = %s",
        [keys.space_id, keys.compute_digest("session", name)],
    )
    if not rows:
        return [], None, []
    [(session_id, encrypted_summary, attachment_ids)] = rows
    notes = summariser.decrypt_notes(keys, session_id, encrypted_summary)
    return (
        window.load_recent_headers(keys, session_id),
        summary.render_summary(notes) if notes else None,
        attachment_ids or [],
    )


def _load_recent_turns(actor: Actor, session: str, space: UUID | None) -> list[tuple[str, str]]:
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_readable_keys(space)
        messages = message_loader.load_messages(
            keys, [header.id for header in _load_session_state(keys, session)[0][:_EARLIER_MESSAGES]]
        )
    return [(message.role, message.content) for message in messages]


def build_search_text(message: str, load_history: Callable[[], Sequence[tuple[str, str]]]) -> str:
    """Returns `message`. A follow-up is prefixed with the preceding turns, back to the last self-contained one.

    `load_history` returns (role, content) pairs, oldest first.
    """
    texts = [message]
    for role, text in reversed(load_history()[-_EARLIER_MESSAGES:] if query_patterns.is_follow_up(message) else []):
        if not is_filler(text):
            texts.insert(0, tokens.truncate_end(text, _EARLIER_TOKENS))
            if role == Role.USER and not query_patterns.is_follow_up(text):
                break
    return "\n".join(texts)


def get_memory_token_budget() -> int:
    return min(_MAX_MEMORY_TOKENS, window.get_prompt_token_limit() // 5)


def find_memory_candidates(
    spaces: Spaces,
    keys: SpaceKeys,
    query: Query,
    window_messages: Sequence[DecryptedMessage],
    gate_override: bool | None,
) -> MemoryCandidates:
    # All members can read a shared space's conversation, so it must not use private memories.
    space_ids = [keys.space_id] if keys.shared else spaces.get_readable_ids()
    return memory_selection.select_memories(
        spaces,
        space_ids,
        query,
        window_messages=window_messages,
        budget=get_memory_token_budget(),
        gate_override=gate_override,
    )


def build_memory_block(
    actor: Actor,
    keys: SpaceKeys,
    query: Query,
    memory_candidates: MemoryCandidates,
    session_summary: summary.Summary | None,
) -> MemoryBlock:
    """Includes the memories that fit the budget. Must be called outside a scope, because it can call the model."""
    lines, remaining_tokens = [], get_memory_token_budget() - _FRAME_TOKENS
    for memory in memory_selection.rerank_chunks(query, memory_candidates.memories):
        line = render.render_memory_line(memory, query.at)
        if (line_tokens := tokens.count_tokens(line) + 1) <= remaining_tokens:
            lines.append((memory, line))
            remaining_tokens -= line_tokens
    has_other_speakers = keys.shared or any(memory.author for memory, _ in lines)
    included_ids = {memory.id for memory, _ in lines}
    relevant_ids = (
        {memory.id for memory in memory_candidates.memories if memory.kind == "fact"}
        - memory_candidates.health_ids
        - memory_candidates.pinned_ids
    )
    return MemoryBlock(
        query.at,
        lines,
        session_summary,
        actor.username if has_other_speakers else None,
        omitted_health_count=memory_candidates.health_count - len(memory_candidates.health_ids & included_ids),
        omitted_fact_count=memory_candidates.pinned_count
        - len(memory_candidates.pinned_ids & included_ids)
        + len(relevant_ids - included_ids),
    )


def _to_prompt_message(message: DecryptedMessage, actor: Actor) -> PromptMessage:
    content = message.content
    if message.role == Role.USER and message.author_id != actor.user_id:
        content = f"{message.name}: {content}"
    content = tokens.truncate_middle(content, window.get_message_token_limit())
    return PromptMessage(role="user" if message.role == Role.USER else "assistant", content=content)


def build_context(
    actor: Actor,
    *,
    session: str,
    message: str,
    space: UUID | None = None,
    at: datetime | None = None,
    attachments: Sequence[UUID] = (),
    cacheable: bool = False,
    excluded_ids: Collection[UUID] = (),
) -> Context:
    """With `cacheable`, the time and memory precede the new message, so the prompt prefix is stable across turns."""
    query = search.build_query(actor, build_search_text(message, lambda: _load_recent_turns(actor, session, space)), at)
    gate_override = memory_selection.get_gate_override(query)
    truncated_message = tokens.truncate_middle(message, window.get_prompt_token_limit() // 3)
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_readable_keys(space)
        headers, session_summary, earlier_attachments = _load_session_state(keys, session)
        headers = [header for header in headers if header.id not in excluded_ids]
        empty_block_text = MemoryBlock(query.at, [], session_summary, actor.username).render_text()
        budget = (
            window.get_prompt_token_limit()
            - _count_message_tokens([truncated_message, render.INSTRUCTIONS, empty_block_text])
            - get_memory_token_budget()
        )
        files = []
        if file_rows := attached_files.find_files(keys, session, [*earlier_attachments, *attachments]):
            turn_tokens = sum(map(window.compute_token_cost, window.select_prompt_headers(headers, budget // 3)))
            files = attached_files.load_files(spaces, keys, file_rows, budget=budget - turn_tokens)
        file_texts = [file.render_text() for file in files]
        recent_messages = message_loader.load_messages(
            keys,
            [header.id for header in window.select_prompt_headers(headers, budget - _count_message_tokens(file_texts))],
        )
        untruncated_messages = [item for item in recent_messages if item.tokens <= window.get_message_token_limit()]
        memory_candidates = find_memory_candidates(spaces, keys, query, untruncated_messages, gate_override)
    file_chunks = {chunk.id: chunk for file in files for chunk in file.chunks}
    memory_candidates = memory_candidates._replace(
        memories=[memory for memory in memory_candidates.memories if memory.id not in file_chunks]
    )
    memory_block = build_memory_block(actor, keys, query, memory_candidates, session_summary)
    if cacheable:
        system_content, user_content = render.INSTRUCTIONS, f"{memory_block.render_text()}\n\n{truncated_message}"
    else:
        system_content, user_content = f"{render.INSTRUCTIONS} {memory_block.render_text()}", truncated_message
    messages = [
        PromptMessage(role="system", content="\n".join([system_content, *file_texts])),
        *(_to_prompt_message(recent_message, actor) for recent_message in recent_messages if recent_message.content),
        PromptMessage(role="user", content=user_content),
    ]
    notices = [ErrorText(ErrorCode.FILE_TRUNCATED_IN_PROMPT, name=file.name) for file in files if not file.is_complete]
    return Context(
        messages=messages,
        used=[*memory_block.used_memories, *file_chunks.values()],
        tokens=_count_message_tokens(item.content for item in messages),
        notices=notices + [ErrorText(ErrorCode.MESSAGE_TRUNCATED_IN_PROMPT)] * (truncated_message != message),
        window=recent_messages,
    )


def is_context_current(
    spaces: Spaces, context: Context, *, space: UUID | None, extra_messages: Sequence[DecryptedMessage]
) -> bool:
    """Returns whether nothing in `context` was erased after it was built. A reply could restore erased content."""
    prompt_messages = [
        message for message in (*context.window, *extra_messages) if not expiry.is_expired(message.visible_until)
    ]
    current_token_counts = {
        m.id: m.tokens
        for m in message_loader.load_messages(
            spaces.get_readable_keys(space), [message.id for message in prompt_messages]
        )
    }
    prompt_texts = {memory.id: memory.text for memory in context.used if memory.kind == "chunk"}
    stored_texts = {
        chunk_id: chunk.text
        for space_id in {memory.space for memory in context.used} & spaces.keys.keys()
        for chunk_id, chunk in queries.load_chunks(spaces.keys[space_id], prompt_texts).items()
    }
    fact_ids = {memory.id for memory in context.used if memory.kind == "fact"}
    existing_fact_ids = Version.objects.filter(
        space_id__in=spaces.get_readable_ids(), fact_id__in=fact_ids
    ).values_list("fact_id", flat=True)
    return (
        current_token_counts == {message.id: message.tokens for message in prompt_messages}
        and stored_texts == prompt_texts
        and set(existing_fact_ids) == fact_ids
    )
