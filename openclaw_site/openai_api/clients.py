"""Recognises the headers, templates and background tasks that chat clients add to requests. No I/O."""

import re
from collections.abc import Mapping, Sequence

from memory.models import Role

_SESSION_HEADERS = ("x-openclaw-session", "x-openwebui-chat-id", "x-conversation-id", "x-session-id")
# Titles from LobeChat, Cherry Studio and LibreChat; Open WebUI's choice of tools, emoji and merged answers.
_BACKGROUND_TASK_PREFIXES = (
    "你是一名擅长会话的助理",
    "You are a professional conversation summarizer",
    "总结给出的会话",
    "Summarize the conversation into a title",
    "Analyze this conversation and provide",
    "Available Tools: ",
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
)
_OPEN_WEBUI_TASK, _OPEN_WEBUI_TURN = "### Task:", "Respond to the user query"
# Open WebUI and Cherry Studio can wrap the user's text in a template, between these delimiters.
_QUESTION_DELIMITERS = (("<user_query>", "</user_query>"), ("## My question is:", "## Reference Materials:"))
_TAGS = "context|source|documents?|files_info|attached_files|file|memory|system-reminder|environment_details"
_INJECTED_BLOCK_STARTS = {
    Role.USER: re.compile(rf"<({_TAGS})(?:\s[^<>]*)?>|<!-- SYSTEM CONTEXT"),
    Role.ASSISTANT: re.compile(r"<(think|thinking)>|<(details) type=\"(?:reasoning|tool_calls|code_interpreter)\""),
}


def get_session_name(headers: Mapping[str, str]) -> str | None:
    """Ignores unexpanded placeholders, which would merge all chats into one session."""
    values = (headers.get(name, "").strip() for name in _SESSION_HEADERS)
    return next((value for value in values if value not in ("", "null", "new", "local") and "{{" not in value), None)


def is_temporary_chat(headers: Mapping[str, str]) -> bool:
    """Open WebUI's temporary chats have ids that start `temporary:`, and formerly `local:` or were `local`."""
    values = (headers.get(name, "").strip() for name in _SESSION_HEADERS)
    return (
        any(value.startswith(("temporary:", "local:")) for value in values)
        or headers.get("x-openwebui-chat-id") == "local"
    )


def is_background_task(headers: Mapping[str, str], texts: Sequence[tuple[str, str]]) -> bool:
    """Whether the client is requesting a title, tags or similar. `texts` has each message's role and text."""
    if (task := headers.get("x-openwebui-task", "").strip()) and "{{" not in task and task != "None":
        return True
    # Cherry Studio's check of the connection.
    if list(texts) == [(Role.SYSTEM, "test"), (Role.USER, "hi")]:
        return True
    last_text = texts[-1][1].lstrip()
    if last_text.startswith(_OPEN_WEBUI_TASK) and not _is_wrapped_user_message(last_text):
        return "<chat_history>" in last_text or "### Output" in last_text
    return any(text.lstrip().startswith(_BACKGROUND_TASK_PREFIXES) for role, text in (texts[0], texts[-1]))


def _is_wrapped_user_message(text: str) -> bool:
    return text.lstrip().removeprefix(_OPEN_WEBUI_TASK).lstrip().startswith(_OPEN_WEBUI_TURN)


def extract_authored_text(role: str, text: str) -> str:
    """Returns `text` without retrieved context, attached files or reasoning."""
    if role not in _INJECTED_BLOCK_STARTS:
        return ""
    if role == Role.USER:
        # The context comes first, and can contain arbitrary text.
        if text.lstrip().startswith(_OPEN_WEBUI_TASK) and _is_wrapped_user_message(text):
            text = text.rpartition("</context>")[2]
        for opening, closing in _QUESTION_DELIMITERS:
            question, closing_match, _ = text.partition(opening)[2].partition(closing)
            text = question if closing_match else text
    segments, start = [], 0
    while match := _INJECTED_BLOCK_STARTS[Role(role)].search(text, start):
        closing = f"</{match[match.lastindex]}>" if match.lastindex else "<!-- END SYSTEM CONTEXT -->"
        # An unclosed tag is treated as ordinary text.
        if (end := text.find(closing, match.end())) < 0:
            break
        segments.append(text[start : match.start()])
        start = end + len(closing)
    return "".join([*segments, text[start:]]).strip()
