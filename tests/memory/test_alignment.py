from hypothesis import given
from hypothesis import strategies as st

from memory.proxy import alignment
from openclaw_site.openai_api import clients

MESSAGE_LISTS = st.lists(st.sampled_from("abcd"), min_size=1, max_size=12)


@given(MESSAGE_LISTS, st.integers(1, 12), st.sampled_from("abcd"))
def test_a_trimmed_history_aligns_with_the_end_and_the_next_message_is_new(stored_messages, suffix_length, new_message):
    history = stored_messages[-suffix_length:]
    assert alignment.find_stored_indexes(history, stored_messages) == list(range(len(stored_messages)))[-suffix_length:]
    assert alignment.find_retried_message_index(history, new_message, stored_messages) is None


@given(MESSAGE_LISTS, st.sampled_from("abcd"))
def test_a_regenerated_turn_aligns_with_its_stored_message(history, resent_message):
    assert alignment.find_retried_message_index(history, resent_message, [*history, resent_message, "reply"]) == len(
        history
    )


@given(st.text(), st.text("ab <>/"))
def test_context_tags_are_stripped_from_user_content(content, context):
    if not any(marker in content for marker in ("<", "##")):
        assert clients.extract_authored_text("user", f"<context>{context}</context>{content}") == content.strip()
