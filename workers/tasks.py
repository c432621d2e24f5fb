from uuid import UUID

from django.core.management import call_command

from accounts.backups import automatic
from memory.jobs import leases
from memory.maintenance import reembedding, scheduler
from workers import runner
from workers.app import app


@app.task(name="run_job")
def run_job(job_id: str) -> None:
    runner.run_job(UUID(job_id))


@app.task(name="sweep")
def sweep_jobs() -> None:
    leases.recover_lost_jobs()


@app.task(name="follow_embedder")
def reembed_if_embedder_changed() -> None:
    reembedding.reembed_if_embedder_changed()


@app.task(name="start_upkeep")
def start_maintenance() -> None:
    scheduler.start_due_runs()
    call_command("clearsessions")


@app.task(name="back_up")
def run_backup_schedule() -> None:
    automatic.run_backup_schedule()
