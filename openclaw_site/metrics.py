"""`/metrics`, for administrators. Latencies are per process; queue and token metrics cover the installation."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, Histogram, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from accounts import administration
from accounts.backups import automatic
from memory import timing
from memory.jobs import status
from memory.models import Usage
from openclaw_site import callers

logger = logging.getLogger("openclaw_site.requests")
_REQUEST_LATENCY = Histogram(
    "openclaw_request_seconds", "Time until an answer starts.", ["route", "status"], buckets=timing.BUCKETS
)


def record_request(route: str, status_code: int, seconds: float) -> None:
    """`route` is the URL pattern, because the path can contain a session name."""
    _REQUEST_LATENCY.labels(route, status_code).observe(seconds)
    logger.info("%s %s %.1f ms", status_code, route, 1000 * seconds)


class _InstallationCollector:
    def collect(self) -> Iterator[Metric]:
        gauges = {
            "waiting": GaugeMetricFamily("openclaw_jobs_waiting", "Jobs still to finish.", labels=["queue"]),
            "failed": GaugeMetricFamily("openclaw_jobs_failed", "Jobs that were given up.", labels=["queue"]),
            "seconds": GaugeMetricFamily("openclaw_queue_age_seconds", "The oldest due job's wait.", labels=["queue"]),
        }
        for queue in status.get_queue_health():
            for name, gauge in gauges.items():
                gauge.add_metric([queue.name], getattr(queue, name))
        tokens = CounterMetricFamily("openclaw_model_tokens", "The chat model's tokens.", labels=["direction"])
        for direction, total in Usage.objects.aggregate(input=Sum("input_tokens"), output=Sum("output_tokens")).items():
            tokens.add_metric([direction], total or 0)
        yield from (*gauges.values(), tokens)
        backup = automatic.get_status()
        yield GaugeMetricFamily("openclaw_backup_ok", "0 if the newest backup is damaged or stale.", not backup.problem)
        yield GaugeMetricFamily("openclaw_backup_age_seconds", "The newest backup's age.", backup.age_seconds)


@require_safe
def export_metrics(request: HttpRequest) -> HttpResponse:
    # An administrator's read-only token may read metrics.
    administration.require_administrator(replace(callers.authenticate_request(request.headers), read_only=False))
    return HttpResponse(generate_latest() + generate_latest(_InstallationCollector()), CONTENT_TYPE_LATEST)
