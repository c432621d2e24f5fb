"""The moderation queue. It shows author, space and cause; revealing the flagged text requires a reason."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from accounts import administration
from accounts.models import User
from memory.models import Flag
from memory.moderation import flag_review
from openclaw_site.admin.base import ReadOnlyModelAdmin, get_request_actor, render_admin_page


class FlagAdmin(ReadOnlyModelAdmin):
    role = "is_moderator"
    list_display = ("created_at", "state", "cause", "kind", "said_by", "reporter")
    list_display_links = ("created_at",)
    list_filter = ("state", "cause")
    list_select_related = ("reporter",)
    ordering = ("-created_at",)
    actions = ("quarantine", "release", "erase")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Flag]:
        """Uses a subquery, because a join would omit flags whose author has deleted their account."""
        author = User.objects.filter(pk=OuterRef("author_id")).values("username")
        return Flag.objects.annotate(author_name=Subquery(author))

    @admin.display(description=_("Said by"))
    def said_by(self, flag: Any) -> str:
        return str(flag.author_name or "-")

    def _set_flag_state(self, request: HttpRequest, queryset: QuerySet[Flag], state: Flag.State) -> HttpResponse | None:
        flag_ids = list(queryset.values_list("id", flat=True))
        if state == Flag.State.ERASED and "confirmed" not in request.POST:
            return render_admin_page(self.admin_site, request, "erase", str(_("Erase for good")), ids=flag_ids)
        changed_count = flag_review.resolve_flags(get_request_actor(request), flag_ids=flag_ids, state=state)
        self.message_user(request, f"{state.label}: {changed_count}")
        return redirect("admin:memory_flag_changelist")

    @admin.action(description=_("Quarantine"))
    def quarantine(self, request: HttpRequest, queryset: QuerySet[Flag]) -> HttpResponse | None:
        return self._set_flag_state(request, queryset, Flag.State.QUARANTINED)

    @admin.action(description=_("Release"))
    def release(self, request: HttpRequest, queryset: QuerySet[Flag]) -> HttpResponse | None:
        return self._set_flag_state(request, queryset, Flag.State.RELEASED)

    @admin.action(description=_("Erase"))
    def erase(self, request: HttpRequest, queryset: QuerySet[Flag]) -> HttpResponse | None:
        return self._set_flag_state(request, queryset, Flag.State.ERASED)

    def change_view(self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None) -> Any:
        administration.require_moderator(actor := get_request_actor(request))
        if (flag := self.get_object(request, object_id)) is None:
            raise Http404
        revealed_text = (
            flag_review.reveal_flagged_item(actor, flag_id=flag.id, reason=request.POST.get("reason", "")[:2000])
            if request.POST
            else ""
        )
        context = {"flag": flag, "given": flag_review.get_report_reason(actor, flag), "words": revealed_text}
        return render_admin_page(self.admin_site, request, "flag", flag.get_cause_display(), **context)
