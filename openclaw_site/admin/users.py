"""Admin pages that create and suspend users, set their quotas and create password reset links."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from accounts import administration, users
from accounts.models import User
from openclaw_site import links
from openclaw_site.admin.base import ReadOnlyModelAdmin, get_request_actor, render_admin_page

_EDITABLE_FIELDS = ("is_active", "is_superuser", "is_moderator", "storage_quota", "token_quota")


class _NewUserForm(forms.Form):
    username = forms.CharField(label=_("Username"), max_length=150)
    timezone = forms.ChoiceField(
        label=_("Time zone"), choices=lambda: [(zone, zone) for zone in users.list_timezones()]
    )


class UserAdmin(ReadOnlyModelAdmin):
    list_display = ("username", *_EDITABLE_FIELDS, "last_login")
    list_display_links = ("username",)
    search_fields = ("username",)
    ordering = ("username",)
    fields = ("username", *_EDITABLE_FIELDS)
    readonly_fields = ("username",)
    actions = ("reset", "suspend")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        administration.require_administrator(actor := get_request_actor(request))
        form = _NewUserForm(request.POST or None, initial={"timezone": actor.timezone})
        if form.is_valid():
            return self.reset(request, [administration.create_user(actor, **form.cleaned_data)])
        return render_admin_page(self.admin_site, request, "form", str(_("Add a user")), form=form)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        administration.update_user(
            get_request_actor(request), user_id=obj.pk, **{name: getattr(obj, name) for name in _EDITABLE_FIELDS}
        )

    @admin.action(description=_("Make a link that resets the password"))
    def reset(self, request: HttpRequest, selected_users: Iterable[User]) -> HttpResponse:
        actor = get_request_actor(request)
        reset_links = [
            (user.username, links.build_absolute_url(request, administration.create_reset_link(actor, user=user)))
            for user in selected_users
        ]
        return render_admin_page(self.admin_site, request, "links", str(_("Sign-in links")), links=reset_links)

    @admin.action(description=_("Suspend"))
    def suspend(self, request: HttpRequest, queryset: QuerySet[User]) -> None:
        for user in queryset:
            user.is_active = False
            self.save_model(request, user, None, True)
