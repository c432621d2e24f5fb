import threading
from uuid import UUID

import pytest

from accounts import scope, sql
from memory.index import cache, entries
from memory.models import Chunk
from tests.support.api_client import create_assistant_message, create_shared_space
from tests.support.model import ErrorResponse
from tests.support.polling import wait_until

HISTORY = [
    "我对花生过敏",
    "We adopted a kitten last spring and named her Miso.",
    "The refund for order ZX-4471 has not arrived.",
    "The refund for order QB-9020 came through.",
    "周三要去医院复查膝盖",
    "My sister teaches violin in Lisbon.",
]


@pytest.fixture
def user_with_history(ann):
    for number, text in enumerate(HISTORY):
        ann.send_messages(text, session=f"s{number}")
    ann.send_messages(create_assistant_message("Which dentist do you see?"), "Dr Okafor, on Mill Road", session="teeth")
    ann.wait_for_jobs()
    return ann


def test_the_relevant_message_ranks_first_in_either_language(user_with_history):
    for query, expected_index in [
        ("what am I allergic to?", 0),
        ("我们的猫叫什么名字", 1),
        ("zx-4471", 2),
        ("ＺＸ－４４７１", 2),
        ("zx4471", 2),
        ("when is my knee check-up", 4),
        ("我姐姐在Lisbon教什么", 5),
    ]:
        assert user_with_history.recall(query)[0] == HISTORY[expected_index], query


def test_an_answer_is_found_by_the_question_before_it(user_with_history):
    assert "Dr Okafor, on Mill Road" in user_with_history.recall("who is my dentist", limit=2)


def test_results_have_their_sources_and_keep_within_the_limits(user_with_history):
    results = user_with_history.post("/recall", query="refund", limit=3)["results"]
    assert len(results) <= 3 and [r["score"] for r in results] == sorted((r["score"] for r in results), reverse=True)
    assert results[0]["sources"][0]["session"] in ("s2", "s3")
    assert len(user_with_history.recall("refund", max_tokens=13)) == 1


def test_a_detail_at_the_end_of_a_long_message_is_found(ann):
    ann.send_and_wait(
        "The weather was mild and nothing much happened. " * 300 + "The attic key is inside the red teapot."
    )
    assert "red teapot" in ann.recall("where is the attic key")[0]


def test_score_components_sum_to_the_score(user_with_history):
    [top_result, *_] = user_with_history.post("/recall", query="refund for ZX-4471", explain=True)["results"]
    assert sum(top_result["explanation"].values()) == pytest.approx(top_result["score"], abs=1e-3)
    assert top_result["explanation"]["keyword"] > 0 and top_result["explanation"]["meaning"] > 0


@pytest.mark.parametrize(
    ("query", "expected_index"),
    [
        ("What did I do last weekend?", 1),
        ("我上周末做了什么", 1),
        ("我去年三月做了什么", 0),
        ("What did I do this weekend?", 2),
    ],
)
def test_a_date_in_the_query_is_resolved_in_the_users_time_zone(person, query, expected_index):
    mei = person("mei", "Asia/Shanghai")
    text_by_time = {
        "2025-03-15T10:00": "I went kayaking.",
        "2026-08-29T00:30": "I went to a concert.",
        "2026-09-05T10:00": "I went hiking.",
    }
    for at, text in (text_by_time | {"2026-08-28T23:30": "I went bowling."}).items():
        mei.send_and_wait(text, session=at, at=at)
    assert mei.recall(query, at="2026-09-06T12:00")[0] == list(text_by_time.values())[expected_index]


def test_near_duplicates_do_not_displace_a_distinct_result(ann):
    for number in range(15):
        ann.send_messages(f"My hobby is hiking, I love it{'!' * number}", session=f"s{number}")
    ann.send_and_wait("I also took up pottery in my spare time.", session="other")
    assert "I also took up pottery in my spare time." in ann.recall("What are my hobbies?", limit=5)


def test_ranking_is_unbiased_by_space_size(ann):
    topics = ["printer", "garden", "invoice", "train", "recipe", "meeting", "bicycle", "novel", "window", "concert"]
    for number, topic in enumerate(topics):
        ann.send_messages(*[f"Note {n} on the {topic}." for n in range(300)], session=f"s{number}")
    _, one_message_space, three_message_space = (create_shared_space(owner=ann) for _ in range(3))
    ann.send_messages("The boiler is serviced in March.", space=one_message_space)
    ann.send_messages(
        "Bins go out on Tuesday.", "The cat sees the vet in June.", "We need more flour.", space=three_message_space
    )
    ann.wait_for_jobs(180)
    assert ann.recall("When is the boiler serviced?")[0] == "The boiler is serviced in March."
    assert ann.recall("猫什么时候看兽医")[0] == "The cat sees the vet in June."
    assert all("bicycle" in text for text in ann.recall("notes on the bicycle"))


def test_model_reranking_filters_results_and_falls_back_on_failure(user_with_history, model):
    baseline_results = user_with_history.recall("refund")
    model.scripts["useful"] = {"useful": [2]}
    assert user_with_history.recall("refund", rerank=True) == [baseline_results[1]]
    for failure in (ErrorResponse(500), "no JSON", {"useful": [99]}):
        model.scripts["useful"] = failure
        assert user_with_history.recall("refund", rerank=True) == baseline_results


def test_a_repeated_query_reuses_its_vector_for_that_user_only(ann, bob, remote_embedder):
    for person in (ann, ann, bob):
        person.recall("where is the attic key")
    assert [request["input"] for request in remote_embedder.requests].count(["where is the attic key"]) == 2


def test_chunk_usage_is_recorded_without_blocking_recall(ann):
    ann.send_and_wait("My locker is number 417.")
    with scope.user_scope(ann.actor):
        Chunk.objects.select_for_update().get()
        assert ann.recall("Which locker is mine?")

    def recall_and_get_used_at():
        ann.recall("Which locker is mine?")
        with scope.user_scope(ann.actor):
            return Chunk.objects.get().used_at

    assert wait_until(recall_and_get_used_at)


def test_recall_accepts_edge_case_queries_and_times(user_with_history):
    for query in ["???", "🙂", "\x00", "the", "שלום", "999 years ago", "past 999 years", "字" * 300_000, "a " * 5000]:
        for at in ("1900-01-01", "2199-12-31T23:59:59-23:00"):
            assert len(user_with_history.recall(query, at=at, limit=200, max_tokens=10**9)) == len(HISTORY) + 2
            assert user_with_history.get_context(query, at=at, session="teeth")["tokens"] > 0
    assert user_with_history.list_facts(as_of="1990-01-12T11:50+18:06") == []


def test_an_entry_that_changes_while_the_index_is_read_is_still_found(ann, monkeypatch):
    ann.send_and_wait("The kayak is red.")
    chunk_id, original_catch_up = UUID(ann.get("/chunks")["results"][0]["id"]), cache._refresh_cached_index

    def update_entry():
        with scope.space_scope(ann.actor.private_space_id) as keys:
            entries.sync_chunk_state(keys, [chunk_id])
        sql.release_connection()

    def catch_up_after_update(*arguments):
        (writer_thread := threading.Thread(target=update_entry)).start()
        writer_thread.join()
        original_catch_up(*arguments)

    monkeypatch.setattr(cache, "_refresh_cached_index", catch_up_after_update)
    assert ann.recall("kayak") == ann.recall("kayak") == ["The kayak is red."]
