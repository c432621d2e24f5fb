"""The admin site. It uses the main sign-in page, and shows application errors as flash messages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy

from accounts.backups import automatic
from accounts.errors import ApplicationError
from openclaw_site.admin import gateways, model, usage
from openclaw_site.failures import localize_error


class OpenClawAdminSite(admin.AdminSite):
    site_header = site_title = "OpenClaw Memory"
    index_title = gettext_lazy("Admin")
    index_template = "admin/start.html"
    enable_nav_sidebar = False

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Redirects to the main sign-in page, because Django's admin login form has no lockout."""
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied
        return redirect_to_login(request.GET.get("next", "/admin/"))

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        is_administrator = getattr(request.user, "is_superuser", False)
        return super().each_context(request) | {"backup": automatic.get_status if is_administrator else None}

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("settings")

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def call_view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            try:
                return view(request, *args, **kwargs)
            except ApplicationError as error:
                if request.method != "POST":
                    raise PermissionDenied from error
                messages.error(request, localize_error(error.detail))
                return redirect(request.get_full_path())

        return super().admin_view(call_view, cacheable)

    def get_urls(self) -> list[Any]:
        custom_urls = [
            path(f"{name}/", self.admin_view(view), {"site": self}, name=name) for name, view in _CUSTOM_VIEWS.items()
        ]
        return [*custom_urls, *super().get_urls()]


_CUSTOM_VIEWS = {
    "model": model.configure_chat_model,
    "usage": usage.show_usage_page,
    "gateways": gateways.manage_gateways,
}
