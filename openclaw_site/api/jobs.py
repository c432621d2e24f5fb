from typing import Literal
from uuid import UUID

from rest_framework.views import APIView

from accounts.scope import Actor
from memory.jobs import status
from memory.jobs.status import UnfinishedJob
from memory.paging import Page
from openclaw_site.api.operations import PageQuery, PageResponse, declare_operation


class JobFilter(PageQuery):
    state: Literal["waiting", "running", "failed"] | None = None


class JobListView(APIView):
    @declare_operation("list_jobs", query=JobFilter, response_model=PageResponse[UnfinishedJob])
    def get(self, actor: Actor, query: JobFilter) -> Page[UnfinishedJob]:
        """Your jobs that have not finished, oldest first, each with its last error."""
        return status.list_unfinished_jobs(actor, **dict(query))


class JobRetryView(APIView):
    @declare_operation("retry_job", status=204)
    def post(self, actor: Actor, job_id: UUID) -> None:
        """Run a failed or waiting job again now."""
        status.retry_job(actor, job_id=job_id)
