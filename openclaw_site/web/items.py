"""Views and form parsing that facts and chunks share."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from accounts.scope import Actor
from memory.flags import review_queue
from memory.inputs import Input, Phrase
from memory.models import Flag
from memory.retrieval.ranking import MemoryKind
from memory.sharing import item_sharing
from openclaw_site.web.pages import build_url, parse_form, redirect_to


class _ShareForm(Input):
    space: UUID


class _ReportForm(Input):
    reason: Phrase


def parse_pin_and_expiry(request: HttpRequest) -> dict[str, Any]:
    """Returns `pinned`, and `expires_at` only if it was edited, because the form truncates it to the minute."""
    expiry = request.POST.get("until", "")
    expiry_change = {"expires_at": expiry or None} if expiry != request.POST.get("was_until", "") else {}
    return {"pinned": "pinned" in request.POST} | expiry_change


def share(request: HttpRequest, actor: Actor, kind: MemoryKind, item_id: UUID) -> HttpResponse:
    item_sharing.share_item(actor, kind=kind, item_id=item_id, space=parse_form(_ShareForm, request.POST).space)
    return redirect_to(request, build_url(kind, item_id), _("Shared. If you forget it, the copy goes too."))


def report(request: HttpRequest, actor: Actor, kind: MemoryKind, item_id: UUID) -> HttpResponse:
    review_queue.report_item(
        actor, kind=Flag.Kind(kind), item_id=item_id, reason=parse_form(_ReportForm, request.POST).reason
    )
    return redirect_to(request, build_url(kind, item_id), _("Sent to the moderators."))
