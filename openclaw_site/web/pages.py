"""Helpers for all pages. htmx submits forms, so an error appears inside the form and its input is preserved."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRedirect
from pydantic import BaseModel

from accounts import spaces
from accounts.models import User
from accounts.scope import Actor
from memory.inputs import Input, validate_input
from openclaw_site import failures, rate_limit
from openclaw_site.failures import localize_error

View = Callable[..., HttpResponseBase]


class ListParams(Input):
    """The space filter and pagination cursor of a list page."""

    space: UUID | None = None
    cursor: str | None = None


def create_dispatch_view(*, get: View | None = None, post: View | None = None, public: bool = False) -> View:
    """Returns a view that dispatches by HTTP method. Unless `public`, it requires sign-in and passes the actor."""
    views = {method: view for method, view in {"GET": get, "HEAD": get, "POST": post}.items() if view}

    @never_cache
    def dispatch_request(request: HttpRequest, **url_kwargs: Any) -> Any:
        if (view := views.get(request.method or "")) is None:
            return HttpResponseNotAllowed(views)
        try:
            if public:
                return view(request, **url_kwargs)
            if not isinstance(request.user, User):
                next_query = {"next": request.get_full_path()} if view is get and request.path != "/" else {}
                return redirect_to(request, build_url("sign-in", **next_query))
            rate_limit.count_request(request.user.pk)
            return view(request, Actor.from_user(request.user), **url_kwargs)
        except Exception as error:
            if (failure := failures.convert_exception(error)) is None:
                raise
            return render_error(request, failure)

    return dispatch_request


def render_error(request: HttpRequest, failure: failures.Failure) -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponse(
            localize_error(failure.detail), "text/plain; charset=utf-8", failure.status, headers=failure.headers
        )
    return render(request, "refused.html", {"detail": localize_error(failure.detail)}, status=failure.status)


def handle_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render_error(request, failures.Failure(403, _("This form is out of date. Reload the page and try again.")))


def build_url(route_name: str, *path_args: object, **query: object) -> str:
    query_string = urlencode({key: value for key, value in query.items() if value})
    return reverse(route_name, args=[str(part) for part in path_args]) + (f"?{query_string}" if query_string else "")


def redirect_to(request: HttpRequest, url: str, notice: str = "") -> HttpResponse:
    """`notice` is sent in a cookie, so it must not contain user content."""
    if notice:
        messages.success(request, notice)
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)


def parse_form[Model: BaseModel](model_class: type[Model], form: QueryDict, **overrides: Any) -> Model:
    """Validates `form` (POST data or a query string) as `model_class`. An empty field counts as omitted."""
    return validate_input(
        model_class, {name: form[name] for name in model_class.model_fields if form.get(name)} | overrides
    )


def render_page(request: HttpRequest, actor: Actor, template: str, section: str, **context: Any) -> HttpResponse:
    layout_context = {"section": section, "private_is_moderated": settings.MODERATE_PRIVATE}
    return render(request, template, layout_context | get_spaces_context(actor) | context)


def get_spaces_context(actor: Actor) -> dict[str, Any]:
    actor_spaces = spaces.list_spaces(actor)
    return {
        "actor": actor,
        "spaces": actor_spaces,
        "shared_spaces": {space.id: space for space in actor_spaces if not space.private},
        "writable_spaces": [space for space in actor_spaces if space.role != spaces.Role.READER],
    }
