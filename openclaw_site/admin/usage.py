"""Usage charts and job queue status."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import Count, F, Sum
from django.http import HttpRequest, HttpResponse
from django.utils.timezone import now
from django.utils.translation import gettext as _

from accounts import administration
from memory.jobs import status
from memory.models import Run, Usage
from openclaw_site.admin.base import get_request_actor, render_admin_page

_CHART_DAYS, _CHART_HEIGHT, _BAR_SPACING = 30, 100, 12


def _build_bar_chart(title: str, values: dict[Any, int]) -> dict[str, Any]:
    max_value = max(values.values())
    heights = {day: max(round(_CHART_HEIGHT * value / (max_value or 1)), 1) for day, value in values.items()}
    bars = [
        {"x": index * _BAR_SPACING, "y": _CHART_HEIGHT - height, "height": height, "day": day, "value": values[day]}
        for index, (day, height) in enumerate(heights.items())
    ]
    return {"title": title, "bars": bars, "top": max_value}


def show_usage_page(request: HttpRequest, site: admin.AdminSite) -> HttpResponse:
    administration.require_administrator(get_request_actor(request))
    days = [now().date() - timedelta(days_ago) for days_ago in reversed(range(_CHART_DAYS))]
    rows: Any = Usage.objects.filter(day__gte=days[0])
    aggregates = {"said": Sum("messages"), "tokens": Sum(F("input_tokens") + F("output_tokens"))}
    totals_by_day = {row["day"]: row for row in rows.values("day").annotate(people=Count("user"), **aggregates)}
    titles = {"said": _("Messages"), "tokens": _("Model tokens"), "people": _("Active people")}
    return render_admin_page(
        site,
        request,
        "usage",
        _("Usage and health"),
        charts=[
            _build_bar_chart(title, {day: totals_by_day.get(day, {}).get(name, 0) for day in days})
            for name, title in titles.items()
        ],
        people=rows.values("user__username").annotate(**aggregates).order_by("-tokens", "-said")[:30],
        queues=status.get_queue_health(),
        runs=Run.objects.order_by("-started_at")[:10],
    )
