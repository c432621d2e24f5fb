import pytest

from tests.support.api_client import create_assistant_message
from tests.support.model import ErrorResponse

ADVICE = "选址策略：优先考虑地铁口五百米内的临街铺面，先看人流量，再比租金。"
SESSIONS = [
    ["准备去大理做义工旅行", create_assistant_message("听起来很有意义，祝你顺利。")],
    ["咖啡店开在哪里比较好？", create_assistant_message(ADVICE)],
    ["帮我的咖啡店想几个店名", create_assistant_message("可以叫半日闲、慢半拍或者街角时光。")],
    [
        "My tomato plants have yellow leaves.",
        create_assistant_message("That is often overwatering; let the soil dry out."),
    ],
    ["秋天到了，我买了件新外套。", "I have 17 exam papers to mark."],
]


@pytest.fixture
def user_with_history(person):
    mei = person("mei", "Asia/Shanghai")
    for number, messages in enumerate(SESSIONS):
        mei.send_messages(*messages, session=f"s{number}", at="2026-08-20T10:00")
    mei.wait_for_jobs()
    return mei


def list_used_chunk_texts(person, message, **options):
    return [memory["text"] for memory in person.get_context(message, **options)["used"] if memory["kind"] == "chunk"]


def test_small_talk_and_general_questions_retrieve_no_chunks(user_with_history):
    for message in [
        "thanks!",
        "what is 17 × 23",
        "写一首关于秋天的诗",
        "Who painted the Mona Lisa?",
        "光合作用是怎么回事",
    ]:
        assert list_used_chunk_texts(user_with_history, message) == [], message


def test_an_implicit_reference_to_history_retrieves_its_chunk(user_with_history):
    assert "准备去大理做义工旅行" in list_used_chunk_texts(user_with_history, "我出发前还需要买什么保险")


def test_an_identifier_or_topic_query_retrieves_its_chunk(user_with_history):
    user_with_history.send_and_wait("order ZX-4471", "下周去办港澳通行证")
    assert list_used_chunk_texts(user_with_history, "zx-4471")[0] == "order ZX-4471"
    assert list_used_chunk_texts(user_with_history, "通行证什么时候办")[0] == "下周去办港澳通行证"


def test_a_query_for_assistant_advice_excludes_related_sessions(user_with_history):
    chunk_texts = list_used_chunk_texts(user_with_history, "上次你说那个选址策略，能不能再展开讲讲")
    assert chunk_texts[0] == ADVICE and not any("店名" in text or "半日闲" in text for text in chunk_texts)


@pytest.mark.parametrize(
    ("previous_message", "follow_up", "expected_text"),
    [
        ("我还在琢磨咖啡店选址的事", "那个再展开讲讲", ADVICE),
        ("My tomatoes still look bad.", "tell me more about that", SESSIONS[3][0]),
    ],
)
def test_a_follow_up_is_searched_with_the_turns_before_it(
    user_with_history, previous_message, follow_up, expected_text
):
    user_with_history.send_and_wait(previous_message, session="now")
    assert expected_text in list_used_chunk_texts(user_with_history, follow_up, session="now")[:2]


def test_messages_in_the_window_are_not_retrieved_as_chunks(user_with_history):
    assert SESSIONS[3][0] in list_used_chunk_texts(user_with_history, "What is wrong with my tomato plants?")
    assert SESSIONS[3][0] not in list_used_chunk_texts(
        user_with_history, "What is wrong with my tomato plants?", session="s3"
    )


def test_a_plan_is_in_the_prompt_on_its_day(user_with_history):
    user_with_history.send_and_wait("下周一到杭州出差", session="work", at="2026-09-02T10:00")
    assert list_used_chunk_texts(user_with_history, "今天我有什么安排", at="2026-09-07T08:00")[0] == "下周一到杭州出差"


def test_facts_are_chosen_by_relevance_and_safety_facts_always(ann):
    ann.post("/facts", subject="user", predicate="allergy", object="latex")
    ann.post("/facts", subject="user", predicate="car", object="a green Skoda")
    for value in "jazz chess rowing baking opera surfing origami whisky tennis poetry cacti sudoku".split():
        ann.post("/facts", subject="user", predicate="likes", object=value)
    ann.wait_for_jobs()
    used_texts = [memory["text"] for memory in ann.get_context("我开的是什么车")["used"]]
    assert len(used_texts) == 9 and "latex" in used_texts[0] and "Skoda" in used_texts[1]


def test_the_triggers_gate_searches_only_on_trigger_words(user_with_history, configure):
    configure(RECALL_GATE="triggers")
    assert list_used_chunk_texts(user_with_history, "What is wrong with my tomato plants?") == []
    assert list_used_chunk_texts(user_with_history, "What did I say last time about tomato plants?")


def test_the_model_gate_follows_the_models_decision_and_searches_on_error(user_with_history, model, configure):
    configure(RECALL_GATE="model")
    for model_response, expects_search in (
        ({"search": False}, False),
        ({"search": True}, True),
        (ErrorResponse(500), True),
    ):
        model.scripts["search"] = model_response
        assert bool(list_used_chunk_texts(user_with_history, "What is wrong with my tomato plants?")) == expects_search


def test_a_short_question_or_a_name_retrieves_its_chunk(user_with_history):
    content_by_question = {
        "Mochi": "Mochi had her booster jab.",
        "How much is the deposit?": "The deposit comes to 900 pounds.",
        "保修期是多久": "压缩机保修五年。",
        "胎压多少": "前轮胎压2.4，后轮2.2。",
    }
    user_with_history.send_and_wait(*content_by_question.values())
    for question, content in content_by_question.items():
        assert list_used_chunk_texts(user_with_history, question)[0] == content


def test_a_question_about_a_mentioned_person_retrieves_their_chunk(user_with_history):
    user_with_history.send_and_wait("Priya sold her flat and took up sculpture.", "王小红辞职去学雕塑了")
    assert "Priya" in list_used_chunk_texts(user_with_history, "What kind of art does Priya make?")[0]
    assert "王小红" in list_used_chunk_texts(user_with_history, "王小红的爱好是什么")[0]
