import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction
from django.utils.timezone import now

from accounts import scope
from memory.maintenance import scheduler
from memory.models import Chunk, Job, Run
from tests.support.api_client import create_assistant_message, run_maintenance
from tests.support.polling import wait_until


def list_source_sessions(result):
    return sorted(source["session"] for source in result["sources"])


def test_duplicates_are_merged_with_all_sources_and_erasure_removes_one_source(ann):
    ann.send_and_wait("I love hiking in the hills.", session="a")
    ann.send_and_wait(
        create_assistant_message("What do you do to unwind?"), "I really love hiking in the hills!", session="b"
    )
    assert run_maintenance(ann, "merge") == 1 and run_maintenance(ann, "merge") == 0
    ann.send_and_wait("I love hiking in the hills", session="c")
    assert run_maintenance(ann, "merge") == 1 and ann.get_counts()["chunks"] == 2
    [merged_chunk] = [
        result
        for result in ann.post("/recall", query="unwind", kinds=["chunk"])["results"]
        if "hiking" in result["text"]
    ]
    assert list_source_sessions(merged_chunk) == ["a", "b", "c"]

    ann.delete("/sessions/a")
    [merged_chunk] = [chunk for chunk in ann.get("/chunks")["results"] if "hiking" in chunk["text"]]
    assert list_source_sessions(merged_chunk) == ["b", "c"] and len(ann.recall("hiking")) == 2
    ann.delete(f"/chunks/{merged_chunk['id']}")
    assert (
        ann.list_message_contents("b") == ["What do you do to unwind?"]
        and ann.http.get("/sessions/c").status_code == 404
    )


def test_chunks_that_differ_are_not_merged(ann):
    ann.send_and_wait(
        "meeting Tuesday at 3", "meeting Tuesday at 4", "I eat fish", "I don't eat fish", "我吃鱼", "我不吃鱼"
    )
    ann.send_and_wait(
        *({"role": "user", "content": "The keys are in the shed.", "name": name} for name in ("Kim", "Lee"))
    )
    ann.send_and_wait("The bins go out tomorrow.", at="2026-03-01")
    ann.send_and_wait("The bins go out tomorrow.", at="2026-03-02")
    ann.send_and_wait("The boiler is noisy.", at="2026-01-01")
    ann.send_and_wait("The boiler is noisy.", at="2026-02-01")
    ann.send_and_wait("The gate sticks.", "The gate sticks.", "The roof leaks.")
    ann.send_and_wait("The roof leaks.", expires_at="2100-01-01")
    ann.patch(f"/chunks/{next(c['id'] for c in ann.get('/chunks')['results'] if 'gate' in c['text'])}", pinned=True)
    assert run_maintenance(ann, "merge") == 0


def test_only_unused_chunks_decay_and_age_is_measured_from_storage_time(ann):
    ann.send_and_wait(
        "I live in Leeds.", "The spare key is with Priya.", "The boiler code is ZX-4471.", at="2020-01-01"
    )
    ann.patch(f"/chunks/{next(c['id'] for c in ann.get('/chunks')['results'] if 'key' in c['text'])}", pinned=True)
    assert run_maintenance(ann, "decay") == run_maintenance(ann, "decay", 59) == 0
    for _ in range(3):
        ann.recall("ZX-4471", limit=1)
        ann.recall("what is 17 × 23")
    wait_until(lambda: count_chunk_uses(ann) == 3)
    assert run_maintenance(ann, "decay", 61) == 1
    assert [chunk["text"] for chunk in ann.get("/chunks", archived=True)["results"]] == ["I live in Leeds."]
    assert ann.get_counts() == {"facts": 1, "chunks": 2, "archived_chunks": 1}
    assert "I live in Leeds." not in ann.recall("write a poem about autumn")


def count_chunk_uses(person):
    with scope.user_scope(person.actor):
        return sum(Chunk.objects.values_list("uses", flat=True))


@pytest.mark.parametrize(
    ("content", "question"),
    [
        ("我家猫对鸡肉过敏，一吃就吐。", "推荐一款不易过敏的猫粮"),
        ("Our kitten throws up whenever she eats chicken.", "Which pet food should I buy for my cat?"),
        ("We repainted the hallway.", "What did I do in March 2025?"),
    ],
)
def test_an_archived_chunk_is_recalled_and_unarchived_when_relevant(ann, content, question):
    ann.send_and_wait(content, at="2025-03-10", session="then")
    ann.send_and_wait("The train to Hull was late.", "周五要交季度报表。", at="2025-06-10")
    assert run_maintenance(ann, "decay", 90) == 3
    assert content in ann.get_system_prompt(question)
    ann.wait_for_jobs()
    assert content in [chunk["text"] for chunk in ann.get("/chunks", archived=False)["results"]]
    assert ann.get_counts()["archived_chunks"] == 2


def test_a_run_that_was_missed_starts_once():
    with transaction.atomic():
        Run.objects.all().delete()
        for kind, days in (("merge", 8), ("decay", 0), ("expire", 0)):
            Run.objects.create(kind=kind, as_of=now(), started_at=now() - timedelta(days))
        [run] = scheduler.start_due_runs()
        assert run.kind == "merge" and run.spaces == Job.objects.filter(run=run).count()
        assert scheduler.start_due_runs() == []
        transaction.set_rollback(True)


def test_the_maintain_command_runs_a_merge_and_reports_counts(ann):
    ann.send_and_wait("The gate sticks.", "The gate sticks.")
    call_command("maintain", "merge", stdout=(stdout := io.StringIO()))
    assert ann.get_counts()["chunks"] == 1 and "chunks merged into others in" in stdout.getvalue()
    with pytest.raises(CommandError, match="decay only"):
        call_command("maintain", "expire", "--as-of", "2030-01-01")
