"""Helpers and the base class for admin pages."""

from typing import Any, cast

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse

from accounts.models import User
from accounts.scope import Actor


def get_request_actor(request: HttpRequest) -> Actor:
    return Actor.from_user(cast(User, request.user))


def render_admin_page(
    site: admin.AdminSite, request: HttpRequest, template: str, title: str, **context: Any
) -> TemplateResponse:
    return TemplateResponse(request, f"admin/{template}.html", site.each_context(request) | {"title": title} | context)


class ReadOnlyModelAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """A model that users with the `role` flag can view, and can modify only through admin actions."""

    role = "is_superuser"
    list_display_links: Any = None
    show_facets = admin.ShowFacets.NEVER

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(getattr(request.user, self.role, False))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
