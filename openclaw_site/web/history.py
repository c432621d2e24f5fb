"""Browsing and searching conversations, chunks and the archive."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from accounts.scope import Actor
from memory import sessions
from memory.chunks import queries
from memory.editing import chunks
from memory.editing.chunks import ChunkChanges
from memory.inputs import Text
from memory.retrieval import search
from openclaw_site.web.items import parse_pin_and_expiry
from openclaw_site.web.pages import ListParams, build_url, parse_form, redirect_to, render_page

_PAGE_SIZE, _MAX_SEARCH_RESULTS = 30, 20


class _SearchForm(ListParams):
    query: Text


def show_history_page(request: HttpRequest, actor: Actor, tab: str) -> HttpResponse:
    params = parse_form(ListParams, request.GET)
    if tab == "history":
        result_page = sessions.list_sessions(actor, limit=_PAGE_SIZE, **dict(params))
    else:
        result_page = queries.list_chunks(actor, limit=_PAGE_SIZE, archived=tab == "archive", **dict(params))  # type: ignore[assignment]
    next_url = result_page.cursor and build_url(tab, space=params.space, cursor=result_page.cursor)
    return render_page(
        request,
        actor,
        "memory/history.html",
        "history",
        tab=tab,
        rows=result_page.results,
        more=next_url,
        chosen=params.space,
    )


def search_memories(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Uses POST, which keeps the query out of the browser history and proxy logs."""
    if not request.POST.get("query", "").strip():
        return HttpResponse()
    form = parse_form(_SearchForm, request.POST)
    memories = search.recall_memories(
        actor, query=form.query, space=form.space, limit=_MAX_SEARCH_RESULTS, rerank=False, browsing=True
    )
    return render_page(request, actor, "memory/found.html", "history", memories=memories)


def show_chunk_page(request: HttpRequest, actor: Actor, chunk_id: UUID) -> HttpResponse:
    return render_page(request, actor, "memory/chunk.html", "history", item=queries.get_chunk(actor, chunk_id=chunk_id))


def update_chunk(request: HttpRequest, actor: Actor, chunk_id: UUID) -> HttpResponse:
    text = request.POST.get("text", "").replace("\r\n", "\n")
    corrected_text = None if text == queries.get_chunk(actor, chunk_id=chunk_id).text else text
    chunks.edit_chunk(
        actor,
        chunk_id=chunk_id,
        changes=parse_form(ChunkChanges, request.POST, text=corrected_text, **parse_pin_and_expiry(request)),
    )
    return redirect_to(request, build_url("chunk", chunk_id), _("Saved."))
