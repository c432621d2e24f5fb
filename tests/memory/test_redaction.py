from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.chat import forget_parser
from memory.chunks import subsumption
from memory.text import redaction, spans

TEXT_FRAGMENTS = st.sampled_from(
    ["Zorblat", "I row", "the tide", "我很好", ", ", "，", ". ", "。", "? ", " and ", " he ", "\n", " "]
)


@given(st.lists(TEXT_FRAGMENTS).map("".join), st.booleans())
def test_redaction_removes_every_occurrence_and_adds_no_characters(text, by_user):
    removed_spans = redaction.find_spans_by_predicate(text, lambda fragment: "Zorblat" in fragment, by_user=by_user)
    assert removed_spans == spans.merge_spans(removed_spans) and bool(removed_spans) == ("Zorblat" in text)
    remaining_text, original_characters = redaction.remove_spans(text, removed_spans), iter(text)
    assert "Zorblat" not in remaining_text and all(character in original_characters for character in remaining_text)


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("I row daily and I live in Zorblat.", "I row daily."),
        ("Buy more oat milk, call Zorblat, book the dentist.", "Buy more oat milk, book the dentist."),
        ("I owe Zorblat $23,000, which worries me. The bus was late.", "The bus was late."),
        ("I met Zorblat. He is a diver. The bus was late.", "The bus was late."),
        ("我住在Zorblat，对花生过敏。", "对花生过敏。"),
    ],
)
def test_redacting_a_clause_removes_only_its_dependent_clauses(text, expected_text):
    assert (
        redaction.remove_spans(
            text, redaction.find_spans_by_predicate(text, lambda fragment: "Zorblat" in fragment, by_user=True)
        )
        == expected_text
    )


@given(st.text(max_size=60))
def test_the_forget_parser_accepts_arbitrary_text(text):
    assert (
        not (forget_parser.parse_request(text) and forget_parser.parse_confirmation(text) is True)
        or "forget" in text.lower()
    )


@pytest.mark.parametrize(
    ("text", "other_text", "expected"),
    [
        ("I really love hiking!", "i enjoy hiking", True),
        ("我很喜欢爬山。", "我喜欢爬山", True),
        ("The gate sticks. It needs oil.", "The gate sticks.", True),
        ("I prefer tea to coffee.", "I prefer coffee to tea.", False),
        ("Take it before meals.", "Take it after meals.", False),
        ("My sister's husband sails.", "My sister sails.", False),
        ("The gate sticks. Just kidding.", "The gate sticks.", False),
        ("The gate sticks?", "The gate sticks.", False),
        ("Take vitamin A daily.", "Take vitamin daily.", False),
        ("It was -5 outside.", "It was 5 outside.", False),
    ],
)
def test_a_chunk_subsumes_another_only_if_it_contains_all_its_information(text, other_text, expected):
    assert (
        subsumption.ComparableText(text, date(2026, 1, 1)).can_subsume(
            subsumption.ComparableText(other_text, date(2026, 1, 1))
        )
        == expected
    )


@pytest.mark.parametrize(
    ("message", "expected_topic"),
    [
        ("Delete everything you know about Marcus", "marcus"),
        ("Take that out of your memory", ""),
        ("你能忘了我在哪上班吗", "我在哪上班"),
        ("Forgive and forget, my gran used to say", None),
        ("Forget-me-nots are my favourite", None),
        ("我跟你说的那些可别删", None),
    ],
)
def test_forget_requests_are_distinguished_from_other_mentions_of_forgetting(message, expected_topic):
    request = forget_parser.parse_request(message)
    assert (request and request.topic) == expected_topic
