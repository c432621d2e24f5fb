from django.http import HttpRequest, HttpResponse
from django.urls import include, path, register_converter
from django.urls.converters import StringConverter
from django.utils.translation import gettext
from django.views.generic import RedirectView

from openclaw_site import health, metrics
from openclaw_site.admin.registry import site as admin
from openclaw_site.api import problems, schema
from openclaw_site.failures import Failure
from openclaw_site.web import pages


class _UsernameConverter(StringConverter):
    regex = r"[\w.@+-]+"


register_converter(_UsernameConverter, "username")

urlpatterns = [
    path("v1/", include("openclaw_site.openai_api.urls")),
    path("api/v1/", include("openclaw_site.api.urls")),
    path("api/schema", schema.SchemaView.as_view(), name="schema"),
    path("api/docs", schema.DocsView.as_view(), name="docs"),
    path("healthz", health.check_liveness),
    path("metrics", problems.wrap_view_errors(metrics.export_metrics)),
    path("readyz", health.check_readiness),
    path("admin", RedirectView.as_view(url="/admin/")),
    path("admin/", admin.urls),
    path("", include("openclaw_site.web.urls")),
]


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if "text/html" in request.headers.get("Accept", ""):
        return pages.render_error(request, Failure(404, gettext("There is no such page.")))
    return problems.handle_not_found(request, exception)


handler400 = problems.handle_bad_request
handler404 = handle_not_found
handler500 = problems.handle_server_error
