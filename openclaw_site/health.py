"""Health checks: liveness of the process, and readiness to serve requests and jobs."""

from contextlib import suppress

from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe
from redis import RedisError

from accounts import sql
from memory.models import Job
from openclaw_site import outage
from workers import broker, presence


@require_safe
def check_liveness(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
def check_readiness(request: HttpRequest) -> JsonResponse:
    checks = {"database": False, "broker": False, "workers": False}
    try:
        checks["database"] = bool(sql.execute_query("SELECT 1"))
    except DatabaseError as error:
        outage.record_database_error(error)
    with suppress(RedisError):
        checks["broker"] = bool(broker.get_client().ping())
        checks["workers"] = presence.get_served_queues() == set(Job.Queue.values)
    response = JsonResponse(checks, status=200 if all(checks.values()) else 503)
    # A 503 is normal during start-up, and Django would log an error for every poll.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
