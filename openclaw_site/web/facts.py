"""Fact pages: the list grouped by subject, and a single fact with its versions."""

from collections import defaultdict
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from accounts.scope import Actor
from memory.editing import facts
from memory.editing.facts import FactChanges, NewFact
from memory.facts import claims, queries
from memory.facts.queries import Fact
from openclaw_site.web.items import parse_pin_and_expiry
from openclaw_site.web.pages import ListParams, build_url, parse_form, redirect_to, render_page

_PAGE_SIZE = 200


def _get_subject_label(actor: Actor, fact: Fact) -> str:
    subject = claims.strip_speaker_name(fact.subject, actor.username) if fact.author else fact.subject
    return {claims.USER: _("You"), claims.ASSISTANT: _("Assistant")}.get(subject, subject)


def show_facts_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    params = parse_form(ListParams, request.GET)
    fact_page = queries.list_facts(actor, as_of=None, limit=_PAGE_SIZE, **dict(params))
    facts_by_subject: dict[str, list[Fact]] = defaultdict(list)
    for fact in sorted(
        fact_page.results, key=lambda fact: (_get_subject_label(actor, fact) != _("You"), not fact.pinned)
    ):
        facts_by_subject[_get_subject_label(actor, fact)].append(fact)
    next_url = fact_page.cursor and build_url("facts", space=params.space, cursor=fact_page.cursor)
    return render_page(
        request, actor, "memory/facts.html", "facts", people=dict(facts_by_subject), more=next_url, chosen=params.space
    )


def add_fact(request: HttpRequest, actor: Actor) -> HttpResponse:
    facts.add_fact(actor, fact=parse_form(NewFact, request.POST, subject=request.POST.get("subject") or claims.USER))
    return redirect_to(request, build_url("facts"), _("Remembered."))


def show_fact_page(request: HttpRequest, actor: Actor, fact_id: UUID) -> HttpResponse:
    versions = queries.list_fact_versions(actor, fact_id=fact_id)
    subject_label = _get_subject_label(actor, versions[-1])
    return render_page(
        request, actor, "memory/fact.html", "facts", item=versions[-1], versions=versions[::-1], person=subject_label
    )


def update_fact(request: HttpRequest, actor: Actor, fact_id: UUID) -> HttpResponse:
    fact = facts.edit_fact(
        actor, fact_id=fact_id, changes=parse_form(FactChanges, request.POST, **parse_pin_and_expiry(request))
    )
    return redirect_to(request, build_url("fact", fact.id), _("Saved."))


def restore_fact_version(request: HttpRequest, actor: Actor, fact_id: UUID, version: int) -> HttpResponse:
    return redirect_to(
        request, build_url("fact", facts.restore_fact_version(actor, fact_id=fact_id, version=version).id), _("Saved.")
    )
