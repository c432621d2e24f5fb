"""Unfinished jobs. Their errors can contain user content, so only the job's owner sees them."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from memory.jobs import status
from memory.models import Job
from openclaw_site.admin.base import ReadOnlyModelAdmin


class JobAdmin(ReadOnlyModelAdmin):
    list_display = fields = ("kind", "queue", "state", "user", "attempts", "failures", "created_at", "due_at")
    list_filter = ("state", "queue", "kind")
    list_select_related = ("user",)
    ordering = ("created_at",)
    actions = ("retry",)

    @admin.action(description=_("Try again"))
    def retry(self, request: HttpRequest, queryset: QuerySet[Job]) -> None:
        status.requeue_jobs(queryset)
