"""Erasing everything that one user contributed to a shared space."""

from uuid import UUID

from accounts.models import User
from memory.erasure import execution
from memory.erasure.plan_builder import PlanBuilder
from memory.jobs import inline
from memory.models import File, Job, Message, Statement


def erase_contributions(space_id: UUID, user_id: int) -> None:
    """Runs as a job, because a read-only member's scope cannot write to the space."""
    inline.run_job_inline(run_contribution_erasure_job, space_id, kind=Job.Kind.WITHDRAW, user_id=user_id)


def run_contribution_erasure_job(job: Job) -> None:
    def add_contributions(search: PlanBuilder) -> None:
        search.add_messages(Message.objects.all())
        search.add_unprocessed_files(File.objects.all())
        search.add_statements(Statement.objects.filter(message_id=None))

    # Skip the user's private space, because the contributions may have been copied there.
    private_space_ids = User.objects.filter(pk=job.user_id or 0).values_list("private_space_id", flat=True)
    execution.find_and_erase(
        job.space_id, add_contributions, author_id=job.user_id, searched_spaces=list(private_space_ids)
    )
