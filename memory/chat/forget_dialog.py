"""Handles forget requests in a chat without a model: the reply previews the erasure, and "yes" confirms it.

The request and its preview are stored off the record, and are erased together with the matches.
"""

from uuid import UUID

from accounts import scope
from accounts.errors import Conflict
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory.chat import forget_parser
from memory.erasure import planner, requests
from memory.erasure.matches import Match
from memory.erasure.plan import Plan
from memory.erasure.plan_builder import PlanBuilder
from memory.erasure.planner import Selection
from memory.ingestion.pipeline import JobPolicy, ingest_messages
from memory.messages import tombstones
from memory.messages.store import InsertOptions, NewMessage
from memory.models import Message, Preview, Role, Session
from memory.text import tokens
from memory.text.scripts import is_chinese

_MAX_LISTED_MATCHES, _MAX_LINE_TOKENS = 20, 60
# In English, then in Chinese.
_REPLY_TEXTS = {
    "nothing": ("I found nothing like that in my memory.", "我的记忆里没有找到相关内容。"),
    "heading": ("This is what I would forget:", "将要忘掉这些内容："),
    "more": ("…and {} more.", "……还有 {} 条。"),
    "question": (
        'Erase it? Answer "yes", "no", or for example "yes, but keep 2".',
        "要删除吗？请回答“是”或“不”，也可以回答“是，保留 2”。",
    ),
    "kept": ("Nothing was erased.", "没有删除任何内容。"),
    "number": ("That number is not in the list, so nothing was erased.", "列表里没有这个编号，没有删除任何内容。"),
    "changed": (
        "Some of it has changed, so nothing was erased. Ask me again.",
        "有些内容已经变了，没有删除。请再说一次。",
    ),
    "done": (
        "Forgotten. Facts: {0.facts}, messages: {0.messages}, chunks: {0.chunks}.",
        "已经忘掉了。事实 {0.facts} 条，消息 {0.messages} 条，片段 {0.chunks} 条。",
    ),
    "summary": ("A conversation's summary and title", "一段对话的摘要和标题"),
}


def handle_message(actor: Actor, *, session: str, message: str, space: UUID | None) -> str | None:
    """Returns the reply if `message` is a forget request or answers a preview; otherwise None, with no effect."""
    confirmation = forget_parser.parse_confirmation(message)
    if confirmation is not None and (
        reply := _handle_confirmation(actor, session, space, confirmation, chinese=is_chinese(message))
    ):
        return reply
    request = forget_parser.parse_request(message)
    return request and _create_preview(actor, session, space, message, request)


def _hash_session_position(keys: SpaceKeys, session: str) -> bytes | None:
    """Hashes the session's id and next position, so that a confirmation is valid only directly after the preview."""
    row = Session.objects.filter(space_id=keys.space_id, name_digest=keys.compute_digest("session", session)).first()
    return keys.compute_digest("asked in", str(row.id), str(row.next_position)) if row else None


def _build_erasure_plans(actor: Actor, session: str, space: UUID | None, topic: str) -> list[Plan]:
    if topic:
        return planner.build_plans(actor, Selection(query=topic, space=space))
    with scope.user_scope(actor) as spaces:
        search = PlanBuilder(keys := spaces.get_writable_keys(space), actor.user_id)
        session_ids = Session.objects.filter(
            search.in_space, name_digest=keys.compute_digest("session", session)
        ).values("id")
        user_messages = Message.objects.filter(search.own, session_id__in=session_ids, role=Role.USER).order_by(
            "-at", "-position"
        )
        recent_messages = search.load_messages(user_messages.values_list("id", flat=True)[:5])
        search.plan.messages = {*[m.id for m in recent_messages if not forget_parser.parse_request(m.content)][-1:]}
    return planner.finalize_plans(actor, [search])


def _create_preview(
    actor: Actor, session: str, space: UUID | None, message: str, request: forget_parser.ForgetRequest
) -> str | None:
    plans, chinese = _build_erasure_plans(actor, session, space, request.topic), is_chinese(message)
    if not plans:
        return _REPLY_TEXTS["nothing"][chinese] if request.is_explicit else None
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_writable_keys(space)
        reply = _format_preview(*requests.list_preview_matches(spaces, plans), chinese=chinese)
        dialog_messages = [NewMessage(role=Role.USER, content=message), NewMessage(role=Role.ASSISTANT, content=reply)]
        options = InsertOptions(off_the_record=True, is_history=False, hides_echoes=False)
        stored_messages = ingest_messages(
            actor, keys, session=session, messages=dialog_messages, policy=JobPolicy.NONE, options=options
        ).messages
        # After it expires, the preview must be removed from resent histories, like any other copy of a memory.
        tombstones.create_tombstones(
            keys,
            [(stored_message, [(0, len(stored_message.content))]) for stored_message in stored_messages[1:]],
            tombstones.Cause.FORGOTTEN,
        )
        dialog_plan = Plan(space=keys.space_id, messages={stored_message.id for stored_message in stored_messages})
        requests.save_preview(spaces, [*plans, dialog_plan], asked_in=_hash_session_position(keys, session))
    return reply


def _format_preview(matches: list[Match], total_count: int, *, chinese: bool) -> str:
    texts = [
        _REPLY_TEXTS["summary"][chinese] if match.kind == "summary" else match.text
        for match in matches[:_MAX_LISTED_MATCHES]
    ]
    lines = [
        f"{number}. {' '.join(tokens.truncate_middle(text, _MAX_LINE_TOKENS).split())}"
        for number, text in enumerate(texts, 1)
    ]
    overflow_lines = (
        [_REPLY_TEXTS["more"][chinese].format(total_count - len(lines))] if total_count > len(lines) else []
    )
    return "\n\n".join(
        [_REPLY_TEXTS["heading"][chinese], "\n".join(lines), *overflow_lines, _REPLY_TEXTS["question"][chinese]]
    )


def _find_pending_preview(spaces: Spaces, session: str, space: UUID | None) -> Preview | None:
    position_digest = _hash_session_position(spaces.get_readable_keys(space), session)
    return (
        requests.query_active_previews(spaces).filter(asked_in=position_digest, receipt=None).first()
        if position_digest
        else None
    )


def _handle_confirmation(
    actor: Actor, session: str, space: UUID | None, confirmation: list[int] | bool, *, chinese: bool
) -> str | None:
    with scope.user_scope(actor) as spaces:
        if (preview := _find_pending_preview(spaces, session, space)) is None:
            return None
        if confirmation is False:
            preview.delete()
            return _REPLY_TEXTS["kept"][chinese]
        keep_numbers = [] if confirmation is True else confirmation
        listed_matches = (
            requests.list_preview_matches(spaces, requests.load_preview_plans(spaces, preview)[:-1])[0][
                :_MAX_LISTED_MATCHES
            ]
            if keep_numbers
            else []
        )
    if not all(1 <= number <= len(listed_matches) for number in keep_numbers):
        return _REPLY_TEXTS["number"][chinese]
    try:
        erased = requests.confirm_erasure(
            actor, preview_id=preview.id, keep=[listed_matches[number - 1].id for number in keep_numbers]
        )
    except Conflict:
        return _REPLY_TEXTS["changed"][chinese]
    return _REPLY_TEXTS["done"][chinese].format(erased)
