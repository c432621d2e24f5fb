"""The erasure pages: selection form, preview, confirmation and receipt."""

from datetime import date, timedelta
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from pydantic import Field

from accounts.scope import Actor
from memory.erasure import requests
from memory.erasure.planner import Selection
from memory.inputs import Input, validate_input
from openclaw_site.web.pages import parse_form, render_page


class _PeriodForm(Input):
    last_day: date | None = Field(None, lt=date.max)


class _ConfirmationForm(Input):
    keep: list[UUID]


def show_forget_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render_page(request, actor, "forget/ask.html", "forget")


def preview_erasure(request: HttpRequest, actor: Actor) -> HttpResponse:
    last_day = parse_form(_PeriodForm, request.POST).last_day
    items = {kind: request.POST.getlist(kind) for kind in ("facts", "chunks")}
    selection = parse_form(Selection, request.POST, until=last_day and last_day + timedelta(1), **items)
    erasure_preview = requests.preview_erasure(actor, selection)
    return render_page(
        request,
        actor,
        "forget/preview.html",
        "forget",
        preview=erasure_preview,
        unlisted=erasure_preview.total - len(erasure_preview.matches),
    )


def confirm_erasure(request: HttpRequest, actor: Actor, preview_id: UUID) -> HttpResponse:
    unchecked_ids = set(request.POST.getlist("shown")) - set(request.POST.getlist("erase"))
    erased = requests.confirm_erasure(
        actor, preview_id=preview_id, keep=validate_input(_ConfirmationForm, {"keep": list(unchecked_ids)}).keep
    )
    return render_page(request, actor, "forget/receipt.html", "forget", erased=erased)
