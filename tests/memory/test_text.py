import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text import chunking, sentences, speech_acts, terms, tokens
from memory.text.filler import is_filler

TEXT_FRAGMENTS = ["word ", "Dr. ", ". ", "!", "\n", "字", "。", "，", "x" * 900, "好" * 230, "🙂", " ", "...", "?"]
TEXTS = st.one_of(st.text(), st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=60).map("".join))


@given(TEXTS)
def test_sentences_join_back_into_the_text(text):
    assert "".join(sentences.split_sentences(text)) == text


def test_sentences_do_not_end_at_titles_or_decimals():
    assert sentences.split_sentences("Dr. Li paid 3.50. 好。OK") == ["Dr. Li paid 3.50. ", "好。", "OK"]


@given(TEXTS)
def test_chunks_fit_the_token_limit_and_preserve_all_text(text):
    chunks = chunking.split_into_chunks(text)
    assert all(chunk in text and 0 < tokens.count_tokens(chunk) <= chunking.MAX_TOKENS for chunk in chunks)
    assert "".join("".join(chunks).split()) == "".join(text.split())


@given(TEXTS, st.integers(0, 300))
def test_clipped_text_fits_and_short_text_is_untouched(text, budget):
    assert tokens.count_tokens(tokens.truncate_middle(text, budget)) <= budget
    assert tokens.count_tokens(text) > budget or tokens.truncate_middle(text, budget) == text


def test_terms_ignore_case_width_accents_and_suffixes():
    assert terms.extract_terms("The ＣＡＦÉＳ were running") == terms.extract_terms("cafe run")
    assert set(terms.extract_terms("通行证")) <= set(terms.extract_terms("下周去办港澳通行证"))


@pytest.mark.parametrize("text", ["ok", "Thanks so much!", "好的", "嗯嗯，谢谢你～", "👍", ""])
def test_filler_is_recognised(text):
    assert is_filler(text)


@pytest.mark.parametrize("text", ["我对花生过敏", "Oslo", "4471", "no dairy", "行李"])
def test_short_informative_text_is_not_filler(text):
    assert not is_filler(text)


@pytest.mark.parametrize(
    ("text", "expected"), [("给我写首诗", False), ("给我哥挑个礼物", True), ("帮我大学同学选车", True)]
)
def test_a_request_for_a_relative_is_a_self_reference_and_a_polite_phrase_is_not(text, expected):
    assert speech_acts.detect_self_references(text)[0] == expected
