import threading
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils.timezone import now
from kombu.asynchronous import get_event_loop

from memory.jobs import job_queue, leases
from memory.models import Job
from tests.support.polling import wait_until


def create_unpublished_job(person, **fields):
    """Inserts a job without publishing it to the broker. No worker consumes the default queue, "idle"."""
    space_id, user_id = person.actor.private_space_id, person.actor.user_id
    return Job.objects.create(
        **{"space_id": space_id, "user_id": user_id, "kind": "index", "queue": "idle", "targets": [uuid4()], "load": 1}
        | fields
    )


def test_a_job_is_claimed_once_and_a_space_queue_runs_one_job_at_a_time(ann, bob):
    first, second, bob_job = create_unpublished_job(ann), create_unpublished_job(ann), create_unpublished_job(bob)
    claim = leases.claim_job(first.id)
    assert (
        leases.claim_job(first.id)
        is leases.claim_job(second.id)
        is job_queue.get_next_job_id(first.space_id, "idle")
        is None
    )
    assert leases.claim_job(bob_job.id)
    with leases.complete_job(claim):
        pass
    assert job_queue.get_next_job_id(first.space_id, "idle") == second.id


def test_a_worker_with_an_expired_lease_cannot_finish(ann):
    job = create_unpublished_job(ann)
    expired_claim = leases.claim_job(job.id)
    Job.objects.filter(id=job.id).update(due_at=now() - timedelta(seconds=1))
    new_claim = wait_until(lambda: leases.claim_job(job.id))
    with pytest.raises(leases.LeaseLost), leases.complete_job(expired_claim):
        pass
    with leases.complete_job(new_claim):
        pass
    assert ann.get("/me")["pending_jobs"] == 0


def test_small_waiting_jobs_are_batched(ann):
    jobs = [create_unpublished_job(ann, load=0.4) for _ in range(3)]
    assert leases.claim_job(jobs[0].id).targets == jobs[0].targets + jobs[1].targets
    assert ann.get("/me")["pending_jobs"] == 2


def test_the_sweep_runs_a_job_that_was_never_published(ann):
    create_unpublished_job(ann, queue="index")
    ann.wait_for_jobs()
    assert ann.get("/me")["failed_jobs"] == 0


def test_a_job_that_keeps_failing_is_shown_and_can_be_retried(ann, model, monkeypatch):
    monkeypatch.setattr(leases, "MAX_FAILURES", 2)
    model.scripts["facts"] = "I cannot do that."
    ann.send_messages("I keep bees.")
    [job] = wait_until(lambda: ann.get("/jobs", state="failed")["results"])
    assert "JSON" in job["error"] and job["attempts"] == 2
    assert (ann.get("/me")["failed_jobs"], ann.recall("bees")) == (1, ["I keep bees."])
    model.scripts["facts"] = {"facts": []}
    ann.post(f"/jobs/{job['id']}/retry")
    ann.wait_for_jobs()


def test_a_slow_job_does_not_restore_erased_content(ann, model):
    fact = {"quote": "I keep bees", "subject": "user", "predicate": "keeps", "object": "bees", "text": "Keeps bees."}
    model.scripts["facts"] = {"facts": [fact]}
    model.unblocked.clear()
    ann.send_messages("I keep bees.")
    wait_until(lambda: model.get_requests("facts"))
    ann.delete("/sessions/s")
    model.unblocked.set()
    ann.wait_for_jobs()
    assert ann.list_facts() == []


def test_one_users_backlog_does_not_block_another_user(ann, bob):
    ann.send_messages(*[f"Entry {n}: " + "the harbour was busy all day long. " * 12 for n in range(1000)])
    bob.send_and_wait("My locker is number 417.")
    assert bob.recall("locker") and ann.get("/me")["pending_jobs"] > 0


def test_a_worker_that_has_stopped_polling_reconnects(ann):
    hub, polling_stopped = get_event_loop(), threading.Event()

    def stop_polling():
        hub.on_tick.clear()
        for socket in list(hub.readers):
            hub.remove(socket)
        polling_stopped.set()

    hub.call_soon(stop_polling)
    assert polling_stopped.wait(10)
    ann.send_and_wait("The kayak is red.")
    assert ann.recall("kayak") == ["The kayak is red."]
