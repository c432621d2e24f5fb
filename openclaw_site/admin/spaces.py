"""Memberships of shared spaces. A space's name is user content, so its id is shown instead."""

from django.db.models import F, QuerySet
from django.http import HttpRequest

from accounts.models import Membership
from openclaw_site.admin.base import ReadOnlyModelAdmin


class MembershipAdmin(ReadOnlyModelAdmin):
    list_display = fields = ("space_id", "user", "role")
    list_select_related = ("user",)
    search_fields = ("user__username",)
    ordering = ("space_id", "id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        return Membership.objects.exclude(space_id=F("user__private_space_id")).order_by(*self.ordering)
