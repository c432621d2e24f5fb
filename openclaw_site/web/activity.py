"""The activity page: audit events on a user's memory, failed jobs and held secrets."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from accounts import audit
from accounts.scope import Actor
from memory import overview
from memory.erasure import requests
from memory.ingestion import secret_release
from memory.jobs import status
from memory.messages import held_secrets
from memory.models import Job
from openclaw_site.web.pages import build_url, redirect_to, render_page

_PAGE_SIZE = 100


def show_activity_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    events = audit.list_events(actor)
    return render_page(
        request,
        actor,
        "account/activity.html",
        "settings",
        tab="activity",
        overview=overview.get_overview(actor),
        by_others=[event for event in events if event.by != actor.username],
        own=[event for event in events if event.by == actor.username][:_PAGE_SIZE],
        jobs=status.list_unfinished_jobs(actor, state=Job.State.FAILED, cursor=None, limit=_PAGE_SIZE).results,
        secrets=held_secrets.list_held_secrets(actor, cursor=None, limit=_PAGE_SIZE).results,
    )


def retry_job(request: HttpRequest, actor: Actor, job_id: UUID) -> HttpResponse:
    status.retry_job(actor, job_id=job_id)
    return redirect_to(request, build_url("activity"), _("It is being tried again."))


def release_secret(request: HttpRequest, actor: Actor, secret_id: UUID) -> HttpResponse:
    secret_release.release_secret(actor, secret_id=secret_id)
    return redirect_to(request, build_url("activity"), _("Saved."))


def erase_secret(request: HttpRequest, actor: Actor, secret_id: UUID) -> HttpResponse:
    requests.erase_secret(actor, secret_id=secret_id)
    return redirect_to(request, build_url("activity"), _("Forgotten."))
