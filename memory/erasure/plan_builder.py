"""Builds the erasure plan of one space: the selected items, their source text, and the facts extracted from that text.

It scans decrypted rows, including archived and quarantined ones, because hashed keywords cannot match substrings.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import batched
from uuid import UUID

from django.db.models import Q, QuerySet

from accounts.keys import SpaceKeys
from memory.chunks import groups
from memory.chunks.rewriting import locate_chunks
from memory.erasure.description_matching import ADDRESSES_USER, DescriptionMatcher, PhraseMatcher
from memory.erasure.plan import Plan
from memory.facts import versions
from memory.facts.claims import Claim, Wording
from memory.messages import message_loader
from memory.messages.message_loader import DecryptedMessage
from memory.models import File, Message, Role, Session, Statement, Version
from memory.summaries import summariser
from memory.text import redaction, spans
from memory.text.scripts import normalise_text
from memory.text.speech_acts import FIRST_PERSON

_BATCH_SIZE = 2000


class PlanBuilder:
    """Accumulates an erasure plan. Its methods must be called inside a scope."""

    def __init__(self, keys: SpaceKeys, author_id: int | None) -> None:
        """If `author_id` is set, only that user's contributions are searched."""
        self.keys, self.author_id, self.plan = keys, author_id, Plan(space=keys.space_id)
        self.in_space = Q(space_id=keys.space_id)
        self.own = self.in_space & Q(author_id=author_id) if author_id else self.in_space
        # The claims of the facts and statements that the plan erases.
        self.claims: list[Claim] = []

    def load_messages(self, message_ids: Iterable[UUID]) -> Iterator[DecryptedMessage]:
        for batch in batched(message_ids, _BATCH_SIZE, strict=False):
            yield from message_loader.load_messages(self.keys, batch, verbatim=True)

    def find_matching_messages(
        self, predicate: Callable[[str], bool], *, role: Role | None = None
    ) -> Iterator[DecryptedMessage]:
        """Yields the messages whose normalised text satisfies `predicate`."""
        return self.load_messages(
            message_loader.scan_messages(
                self.keys, lambda text: predicate(normalise_text(text)), author_id=self.author_id, role=role
            )
        )

    def add_messages(self, rows: QuerySet[Message]) -> None:
        self.plan.messages |= set(rows.filter(self.own).values_list("id", flat=True))

    def add_unprocessed_files(self, rows: QuerySet[File]) -> None:
        """Adds the uploads in `rows` that have no messages yet."""
        self.plan.files |= set(rows.filter(self.own, session_id=None).values_list("id", flat=True))

    def add_chunks(self, chunk_ids: Collection[UUID]) -> None:
        message_id_by_chunk = {chunk.id: chunk.message_id for chunk in groups.get_group_members(self.keys, chunk_ids)}
        messages = list(self.load_messages(set(message_id_by_chunk.values())))
        chunk_spans = locate_chunks(self.keys, messages)
        for message in messages:
            self.plan.add_redaction(
                self.keys, message, [span for chunk, span in chunk_spans[message.id] if chunk.id in message_id_by_chunk]
            )

    def add_facts(self, fact_ids: Collection[UUID]) -> None:
        self.plan.facts |= set(fact_ids)
        self._add_quoted_spans(Statement.objects.filter(self.in_space, fact_id__in=fact_ids))

    def add_statements(self, rows: QuerySet[Statement]) -> None:
        self.plan.statements |= set(rows.filter(self.own).values_list("id", flat=True))
        self._add_quoted_spans(rows.filter(self.own))

    def _add_quoted_spans(self, statements: Iterable[Statement]) -> None:
        quotes = defaultdict(list)
        for row in statements:
            self.claims.append(claim := versions.decrypt_claim(self.keys, row))
            if row.message_id:
                quotes[row.message_id].append(claim.quote)
        for message in self.load_messages(quotes):
            for quote in quotes[message.id]:
                self.plan.add_redaction(self.keys, message, redaction.find_spans_by_quote(message.content, quote))

    def add_description_matches(self, description: DescriptionMatcher) -> None:
        self._add_described_facts(description)
        values = self.build_value_matchers()
        name = normalise_text(description.text)
        for message in self.find_matching_messages(
            lambda normalized_text: (
                description.may_match_text(normalized_text)
                or normalized_text == name
                or any(v.may_match_text(normalized_text) for v in values)
            )
        ):
            if message.name and normalise_text(message.name) == name:
                self.plan.messages.add(message.id)
            elif description.may_match_text(normalise_text(message.content)) or any(
                value.matches_text(message.content) for value in values
            ):
                self.plan.add_redaction(self.keys, message, _find_described_spans(message, description, values))
        self._add_short_answers()
        for session in Session.objects.filter(self.in_space).exclude(summary=None, title=None):
            texts = [note.text for note in summariser.decrypt_notes(self.keys, session.id, session.summary)]
            if any(
                map(
                    description.matches_sentence,
                    [*texts, session.decrypt_field(self.keys, "title") if session.title else ""],
                )
            ):
                self.plan.headings.add(session.id)

    def _add_described_facts(self, description: DescriptionMatcher) -> None:
        """Adds a whole fact if its latest version matches. Otherwise adds only its matching statements."""
        latest_wordings = {}
        for version in Version.objects.filter(self.own).order_by("number"):
            latest_wordings[version.fact_id] = Wording.model_validate_json(version.decrypt_field(self.keys, "wording"))
        self.add_facts([fact_id for fact_id, wording in latest_wordings.items() if description.matches_fact(wording)])
        other_statements = Statement.objects.filter(self.own).exclude(fact_id__in=self.plan.facts)
        matching_ids = [
            row.id for row in other_statements if description.matches_fact(versions.decrypt_claim(self.keys, row))
        ]
        self.add_statements(Statement.objects.filter(id__in=matching_ids))

    def _add_short_answers(self) -> None:
        """Adds short answers to erased questions, such as "Dr Okafor" after "Which dentist do you see?"."""
        for question in self.load_messages(list(self.plan.cuts)):
            start, end = self.plan.cuts[question.id].spans[-1]
            if (
                question.role == Role.ASSISTANT
                and end == len(question.content)
                and redaction.is_short_answer(question.content[start:], "")
            ):
                next_messages = Message.objects.filter(
                    self.own, session_id=question.session_id, position=question.position + 1
                )
                for answer in self.load_messages(next_messages.filter(role=Role.USER).values_list("id", flat=True)):
                    _, first_sentence = next(spans.iter_sentence_offsets(answer.content), (0, ""))
                    if redaction.is_short_answer(question.content[start:], first_sentence):
                        self.plan.add_redaction(self.keys, answer, [(0, len(first_sentence))])

    def add_captions(self) -> None:
        """Adds the file captions that are copies of erased user messages."""
        if not File.objects.filter(self.in_space, attached_in__isnull=False).exists():
            return
        erased_messages = Message.objects.filter(
            self.in_space, id__in=self.plan.get_affected_message_ids(), role=Role.USER
        )
        originals = {
            bytes(digest): message_id for digest, message_id in erased_messages.values_list("content_digest", "id")
        }
        copies = Message.objects.filter(self.in_space, role=Role.DOCUMENT, content_digest__in=originals)
        for copy in self.load_messages(copies.values_list("id", flat=True)):
            original_redaction = self.plan.cuts.get(
                originals[message_loader.hash_content(self.keys, copy.author_id, copy.content)]
            )
            self.plan.add_redaction(
                self.keys, copy, original_redaction.spans if original_redaction else [(0, len(copy.content))]
            )

    def build_value_matchers(self) -> list[PhraseMatcher]:
        """Returns a matcher for the object of each erased fact."""
        return [PhraseMatcher(text) for text in {claim.object for claim in self.claims}]

    def retain_colocated_facts(self) -> None:
        """Retains facts that only share a quote with an erased fact, as in a list of allergies."""
        values = self.build_value_matchers()
        for row in Statement.objects.filter(self.in_space, message_id__in=self.plan.cuts):
            if row.id not in self.plan.statements and row.fact_id not in self.plan.facts:
                claim = versions.decrypt_claim(self.keys, row)
                if any(value.matches_text(claim.quote) for value in values) and not any(
                    v.matches_text(claim.text) for v in values
                ):
                    self.plan.spared.add(row.id)


def _find_described_spans(
    message: DecryptedMessage, description: DescriptionMatcher, values: list[PhraseMatcher]
) -> list[spans.Span]:
    by_user = message.role != Role.ASSISTANT
    removed_spans = redaction.find_spans_by_predicate(
        message.content, lambda text: description.matches_sentence(text, by_user=by_user), by_user=by_user
    )
    return removed_spans + find_value_spans(message, values, linked=False)


def find_value_spans(message: DecryptedMessage, values: list[PhraseMatcher], *, linked: bool) -> list[spans.Span]:
    """Returns the spans that match one of `values`. Unless `linked` is true, their sentence must be about the user."""
    by_user = message.role != Role.ASSISTANT
    user_reference = FIRST_PERSON if by_user else ADDRESSES_USER
    removed_spans: list[spans.Span] = []
    for start, sentence in spans.iter_sentence_offsets(message.content):
        if (linked or user_reference.search(sentence)) and any(value.matches_text(sentence) for value in values):
            sentence_spans = redaction.find_spans_by_predicate(
                sentence, lambda text: any(value.matches_text(text) for value in values), by_user=by_user
            )
            removed_spans += [(start + span_start, start + span_end) for span_start, span_end in sentence_spans]
    return removed_spans
