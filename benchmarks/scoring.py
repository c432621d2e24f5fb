"""The quality metric: the fraction of a question's evidence that is retrieved within 500 tokens."""

from collections import Counter
from collections.abc import Iterable

from benchmarks.histories import Question
from memory.text import tokens

TOKEN_BUDGET = 500
# A result: its text, and the ids of the messages that it names as sources.
Result = tuple[str, list[str]]


def compute_evidence_recall(question: Question, results: Iterable[Result], contents: dict[str, str]) -> float:
    """A message counts as retrieved when its results contain 80% of its tokens, or 100 tokens."""
    tokens_by_message, total_tokens = Counter[str](), 0
    for text, sources in results:
        total_tokens += tokens.count_tokens(text)
        if total_tokens > TOKEN_BUDGET:
            break
        tokens_by_message.update(dict.fromkeys(sources, tokens.count_tokens(text)))
    is_retrieved = [
        tokens_by_message[message] >= min(0.8 * tokens.count_tokens(contents[message]), 100)
        for message in question.evidence
    ]
    return sum(is_retrieved) / len(is_retrieved)
