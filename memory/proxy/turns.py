"""One proxied turn: filters the client's history, adds memory to the prompt, and stores new messages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from uuid import UUID, uuid4

from django.utils.timezone import now

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.chat import forget_dialog, turns
from memory.context import builder, memory_selection
from memory.context.builder import Context
from memory.ingestion.pipeline import IngestionResult, JobPolicy, ingest_messages
from memory.messages import held_secrets, message_loader, tombstones
from memory.messages.message_loader import DecryptedMessage
from memory.messages.store import InsertOptions, NewMessage
from memory.models import Role
from memory.providers import chat_model, model_window, token_usage
from memory.providers.chat_server import Server
from memory.proxy import edits, redaction, trim_planner
from memory.proxy.history_comparison import (
    HistoryComparison,
    PromptLine,
    compare_history,
    find_last_user_index,
    remove_forgotten_content,
)
from memory.proxy.trim_planner import TrimPlan
from memory.retrieval import search
from memory.summaries import notes_by_rules, summariser, summary
from memory.text import secrets, terms

_MAX_WINDOW_MESSAGES, _MAX_SUMMARISED_MESSAGES = 400, 200
_TRIM_NOTICE_TOKENS = 60


@dataclass(frozen=True)
class ProxyTurn:
    actor: Actor
    space: UUID | None
    server: Server | None
    # Each line's content with forgotten text removed, and by line index, the replacements for its `other_texts`.
    contents: list[str]
    redactions: dict[int, dict[str, str]]
    trim: TrimPlan = field(default_factory=TrimPlan)
    preface: str = ""
    local_reply: str | None = None
    # None if nothing is stored.
    turn: turns.Turn | None = None
    # The user's message, if it was sent with memory off.
    unrecorded_content: str | None = None


def _redact_other_texts(
    actor: Actor, keys: SpaceKeys, lines: Sequence[PromptLine], contents: list[str]
) -> dict[int, dict[str, str]]:
    """In a redacted turn, removes sentences with any removed term; in other turns, those with a removed name."""
    changed_indexes = [index for index, line in enumerate(lines) if contents[index] != line.content]
    if not any(line.other_texts for line in lines) or not (changed_indexes or tombstones.has_tombstones(keys)):
        return {}
    original = "\n".join(lines[index].content for index in changed_indexes)
    all_removed_terms = (
        set(terms.extract_terms(original)) - set(terms.extract_terms("\n".join(contents))) if changed_indexes else set()
    )
    removed_names = {
        term for term in all_removed_terms if any(map(str.isdigit, term)) and len(term) > 3
    } | all_removed_terms & terms.extract_name_terms(original)
    turn_numbers = list(accumulate(line.role == Role.USER for line in lines))
    changed_turns, redactions = {turn_numbers[index] for index in changed_indexes}, dict[int, dict[str, str]]()
    for is_changed, removed_terms in ((True, all_removed_terms), (False, removed_names)):
        indexes = [index for index, turn in enumerate(turn_numbers) if (turn in changed_turns) == is_changed]
        texts = {text for index in indexes for text in lines[index].other_texts}
        replacements = redaction.redact_texts(keys, actor.user_id, texts, removed_terms) if texts else {}
        redactions |= {
            n: {text: replacements[text] for text in lines[n].other_texts if text in replacements} for n in indexes
        }
    return {index: replacements for index, replacements in redactions.items() if replacements}


def _plan_trim(lines: Sequence[PromptLine], contents: list[str], reserved_tokens: int) -> TrimPlan:
    """Trims nothing if the window size is unknown; the server's overflow error then reports the size."""
    total_tokens = sum(line.token_count for line in lines)
    if (window_size := model_window.get_size()) is None or total_tokens <= (
        budget := window_size - reserved_tokens - builder.get_memory_token_budget()
    ):
        return TrimPlan(token_count=total_tokens)
    # The reserves are upper bounds, so the history always gets at least 1/8 of the window.
    budget = max(budget - min(summary.TOKEN_BUDGET, window_size // 8) - _TRIM_NOTICE_TOKENS, window_size // 8)
    trim = trim_planner.plan_trim(lines, contents, budget)
    if trim.token_count > window_size:
        raise Invalid(
            ErrorCode.PROMPT_TOO_LONG,
            token_count=trim.token_count,
            window_size=window_size,
        )
    return trim


def _describe_trim(trim: TrimPlan, contents: list[str]) -> list[str]:
    """These lines go outside the memory block, because the user's instructions in this conversation still apply."""
    lines = ["Some tool results were shortened at […] to fit."] if trim.tool_limits else []
    if trim.start_index:
        lines.append("Earlier turns of this conversation did not fit. In them the user wrote:")
        lines += [f"- {json.dumps(contents[index], ensure_ascii=False)}" for index in trim.quoted_indexes]
    if trim.summarised_count:
        lines.append(f"{trim.summarised_count} more of the user's messages are only in the summary.")
    return lines


def _build_summary(
    actor: Actor, keys: SpaceKeys, lines: Sequence[PromptLine], comparison: HistoryComparison, start_index: int
) -> summary.Summary | None:
    matched_session = comparison.session
    if not start_index and (
        not matched_session.messages or matched_session.messages[0].id in comparison.stored_ids.values()
    ):
        return None
    notes = summariser.decrypt_notes(keys, matched_session.id, matched_session.summary) if matched_session.id else []
    # The summary job may not have processed these lines yet.
    dropped_messages = [
        DecryptedMessage(
            uuid4(), uuid4(), actor.user_id, Role(lines[n].role), None, comparison.contents[n], 0, now(), n, None
        )
        for n in [index for index in range(start_index) if comparison.contents[index]][-_MAX_SUMMARISED_MESSAGES:]
    ]
    notes = (
        summary.merge_notes(notes, notes_by_rules.extract_notes(dropped_messages, actor.zone))
        if dropped_messages
        else notes
    )
    return summary.render_summary(notes) if notes else None


def begin_turn_without_memory(actor: Actor, *, lines: Sequence[PromptLine], space: UUID | None) -> ProxyTurn:
    """Recalls and stores nothing. Forgotten content is still removed."""
    turns.check_quota_and_get_server(actor)
    with scope.user_scope(actor) as spaces:
        contents = remove_forgotten_content(actor, keys := spaces.get_readable_keys(space), lines)
        redactions = _redact_other_texts(actor, keys, lines, contents)
    trim = TrimPlan(token_count=sum(line.token_count for line in lines))
    unrecorded_content = lines[find_last_user_index(lines)].content
    return ProxyTurn(
        actor, space, chat_model.require_server(), contents, redactions, trim, unrecorded_content=unrecorded_content
    )


def begin_turn(
    actor: Actor,
    *,
    lines: Sequence[PromptLine],
    session: str | None = None,
    space: UUID | None = None,
    reserved_tokens: int = 0,
    is_temporary: bool = False,
) -> ProxyTurn:
    """`reserved_tokens` is for tools and the reply. A temporary chat reads memory and stores nothing."""
    last_user_index = find_last_user_index(lines)
    message = lines[last_user_index].content
    earlier_messages = [(line.role, line.content) for line in lines[:last_user_index] if line.content]
    query = search.build_query(actor, builder.build_search_text(message, lambda: earlier_messages), None)
    should_use_chunks = memory_selection.get_gate_override(query)
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_readable_keys(space)
        may_write = not actor.read_only and keys.space_id in spaces.get_writable_ids()
        comparison = compare_history(actor, keys, lines, session)
        may_edit = session and may_write and not (is_temporary or actor.paused)
        if not (replaced_ids := edits.find_replaced(actor, keys, lines, comparison) if may_edit else []):
            trim = _plan_trim(lines, comparison.contents, reserved_tokens)
            window_messages = message_loader.load_messages(
                keys,
                [message_id for n, message_id in comparison.stored_ids.items() if n >= trim.start_index][
                    -_MAX_WINDOW_MESSAGES:
                ],
            )
            candidates = builder.find_memory_candidates(spaces, keys, query, window_messages, should_use_chunks)
            session_summary = _build_summary(actor, keys, lines, comparison, trim.start_index)
            redactions = _redact_other_texts(actor, keys, lines, comparison.contents)
    if replaced_ids:
        edits.erase_replaced(actor, keys.space_id, replaced_ids)
        return begin_turn(actor, lines=lines, session=session, space=space, reserved_tokens=reserved_tokens)
    session_name = comparison.session.name
    proxy_turn = ProxyTurn(actor, space, turns.check_quota_and_get_server(actor), comparison.contents, redactions, trim)
    is_new = last_user_index == len(lines) - 1 and bool(message)
    if (
        may_write
        and is_new
        and (local_reply := forget_dialog.handle_message(actor, session=session_name, message=message, space=space))
    ):
        return replace(proxy_turn, local_reply=local_reply)
    block = builder.build_memory_block(actor, keys, query, candidates, session_summary)
    preface = "\n".join(filter(None, [*_describe_trim(trim, comparison.contents), block.render_preface()]))
    proxy_turn = replace(proxy_turn, preface=preface, unrecorded_content=message if is_temporary else None)
    if may_write and not is_temporary:
        message_ids = comparison.stored_ids | {index: uuid4() for index in comparison.unseen_indexes}

        def store_messages(keys: SpaceKeys) -> IngestionResult:
            return _store_unseen_messages(
                actor, keys, lines, comparison, message_ids, new_index=last_user_index if is_new else None
            )

        ingestion = (
            turns.submit_ingestion(actor, space, store_messages, wait=not proxy_turn.server)
            if comparison.unseen_indexes
            else turns.create_empty_ingestion()
        )
        context = Context(messages=[], used=block.used_memories, tokens=0, window=window_messages)
        turn = turns.Turn(
            actor,
            session_name,
            space,
            context,
            ingestion,
            user_message_id=message_ids.get(last_user_index),
            is_reply_off_the_record=comparison.has_off_the_record_content,
        )
        proxy_turn = replace(proxy_turn, turn=turn)
    chat_model.require_server()
    return proxy_turn


def _store_unseen_messages(
    actor: Actor,
    keys: SpaceKeys,
    lines: Sequence[PromptLine],
    comparison: HistoryComparison,
    message_ids: dict[int, UUID],
    *,
    new_index: int | None,
) -> IngestionResult:
    def is_storable(index: int) -> bool:
        """A message that was rejected when new is skipped in the history, so that later requests do not fail."""
        return len(secrets.find_secrets(comparison.contents[index])) <= held_secrets.MAX_PER_MESSAGE

    parent_digests, combined = edits.hash_parents(keys, lines, comparison.unseen_indexes), IngestionResult()
    history_indexes = [index for index in comparison.unseen_indexes if index != new_index and is_storable(index)]
    for indexes, is_history in (
        (history_indexes, True),
        ([n for n in comparison.unseen_indexes if n == new_index], False),
    ):
        ingested = ingest_messages(
            actor,
            keys,
            session=comparison.session.name,
            messages=[
                NewMessage.model_construct(role=Role(lines[n].role), content=comparison.contents[n]) for n in indexes
            ],
            policy=JobPolicy.DELAYED_EXTRACTION,
            options=InsertOptions(
                ids=[message_ids[index] for index in indexes],
                parent_digests=[parent_digests.get(index) for index in indexes],
                is_history=is_history,
            ),
        )
        combined.messages += ingested.messages
        combined.delayed_job_ids += ingested.delayed_job_ids
    return combined


def end_turn(proxy_turn: ProxyTurn, reply: str | None, spent: token_usage.Spent) -> None:
    """`reply` is None unless the reply is complete."""
    actor = proxy_turn.actor
    if proxy_turn.turn:
        turns.end_turn(proxy_turn.turn, reply, spent)
        return
    token_usage.record_usage(actor.user_id, spent)
    if proxy_turn.unrecorded_content and not actor.read_only:
        with scope.user_scope(actor) as spaces:
            if (keys := spaces.get_readable_keys(proxy_turn.space)).space_id in spaces.get_writable_ids():
                tombstones.create_unrecorded_tombstones(keys, actor.user_id, [proxy_turn.unrecorded_content])
