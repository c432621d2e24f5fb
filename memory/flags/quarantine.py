"""Quarantines an item's messages and facts, and detects its text when the same author submits it again.

Callers hold the space's lock.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from accounts import sql
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden
from accounts.keys import SpaceKeys
from memory.index.derived_type import QuarantineChange
from memory.messages import quarantine
from memory.models import Message, QuarantinedSentence
from memory.registry import DERIVED_TYPES
from memory.text import sentences
from memory.text.filler import is_filler
from memory.text.scripts import split_words

# In a multi-sentence item, a sentence with fewer than `_MIN_WORDS` words is too common to identify the item.
# Only the first `_MAX_WORDS` words of a sentence are hashed.
_MIN_WORDS, _MAX_WORDS = 4, 24


def quarantine_item(keys: SpaceKeys, item_id: UUID, *, echo_ids: Collection[UUID] = ()) -> None:
    """Quarantines the item's source messages, the replies in `echo_ids`, and everything derived from either."""
    source_ids = {
        message_id for derived_type in DERIVED_TYPES for message_id in derived_type.find_source_messages(keys, item_id)
    }
    _set_quarantine_state(keys, item_id, [*source_ids, *echo_ids], is_quarantined=True)
    Message.objects.filter(space_id=keys.space_id, id__in=set(echo_ids) - source_ids).update(quarantined_as_echo=True)


def release_item(keys: SpaceKeys, item_id: UUID) -> None:
    _set_quarantine_state(keys, item_id, [], is_quarantined=False)


def _set_quarantine_state(keys: SpaceKeys, item_id: UUID, message_ids: list[UUID], *, is_quarantined: bool) -> None:
    changed_ids = quarantine.set_quarantine_holders(keys, "message", item_id, message_ids)
    released = Message.objects.filter(space_id=keys.space_id, id__in=changed_ids, quarantined_by=None)
    released.update(quarantined_as_echo=False)
    for derived_type in DERIVED_TYPES:
        derived_type.apply_quarantine(keys, QuarantineChange(item_id, is_quarantined, message_ids, changed_ids))


def _hash_words(keys: SpaceKeys, author_id: int, words: list[str]) -> bytes:
    return keys.compute_digest("quarantined", str(author_id), " ".join(words))


def block_sentences(keys: SpaceKeys, item_id: UUID, author_id: int, texts: Iterable[str]) -> None:
    word_counts = {}
    for text_sentences in map(sentences.split_sentences, texts):
        for sentence in text_sentences:
            words = split_words(sentence)[:_MAX_WORDS]
            if not is_filler(sentence) and len(words) >= (1 if len(text_sentences) == 1 else _MIN_WORDS):
                word_counts[_hash_words(keys, author_id, words)] = len(words)
    QuarantinedSentence.objects.filter(space_id=keys.space_id, item_id=item_id, digest__in=word_counts).delete()
    QuarantinedSentence.objects.bulk_create(
        QuarantinedSentence(space_id=keys.space_id, item_id=item_id, digest=digest, word_count=word_count)
        for digest, word_count in word_counts.items()
    )


def unblock_sentences(keys: SpaceKeys, item_id: UUID) -> None:
    QuarantinedSentence.objects.filter(space_id=keys.space_id, item_id=item_id).delete()


def find_blocked_items(keys: SpaceKeys, items: Collection[tuple[UUID, int, str]]) -> list[tuple[UUID, int, str]]:
    """Returns the (id, author id, text) `items` that contain a blocked sentence, ignoring case and punctuation."""
    digests = defaultdict(set)
    statement = "SELECT word_count, digest FROM memory_quarantinedsentence WHERE space_id = %s"
    for word_count, digest in sql.execute_query(statement, [keys.space_id]) if items else ():
        digests[word_count].add(digest)

    def is_blocked(author_id: int, words: list[str]) -> bool:
        return any(
            _hash_words(keys, author_id, words[start : start + word_count]) in blocked_digests
            for word_count, blocked_digests in digests.items()
            for start in range(len(words) - word_count + 1)
        )

    return [item for item in items if digests and is_blocked(item[1], split_words(item[2]))]


def require_unblocked_text(keys: SpaceKeys, author_id: int, text: str) -> None:
    if find_blocked_items(keys, [(UUID(int=0), author_id, text)]):
        raise Forbidden(ErrorCode.CONTENT_BLOCKED)
