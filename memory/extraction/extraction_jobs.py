"""The two jobs that extract facts from messages: one uses the rules, the other a model."""

from collections.abc import Callable, Sequence
from zoneinfo import ZoneInfo

from accounts import scope
from accounts.keys import SpaceKeys
from memory.extraction import by_model, by_rules
from memory.facts import versions
from memory.facts.claims import Claim, attribute_to_speaker
from memory.flags import quarantine, review_queue
from memory.jobs import leases
from memory.messages import message_loader
from memory.messages.message_loader import DecryptedMessage
from memory.models import Flag, Job, Statement
from memory.providers import chat_model
from memory.text.scripts import normalise_text

Proposer = Callable[[Sequence[DecryptedMessage], ZoneInfo], list[tuple[DecryptedMessage, Claim]]]
# A message of 1 MB yields fewer claims than this.
_MAX_CLAIMS_PER_MESSAGE = 2**16


def run_rule_extraction_job(job: Job) -> None:
    _extract_and_record_claims(
        job, lambda messages, zone: [(m, claim) for m in messages for claim in by_rules.propose(m, zone)]
    )


def run_model_extraction_job(job: Job, on_finish: Callable[[], None] = lambda: None) -> None:
    # The model may have been disabled since the job was enqueued.
    _extract_and_record_claims(
        job, by_model.extract_claims if chat_model.is_memory_model_enabled() else lambda messages, zone: [], on_finish
    )


def _extract_and_record_claims(job: Job, propose: Proposer, on_finish: Callable[[], None] = lambda: None) -> None:
    with scope.space_scope(job.space_id) as keys:
        messages = message_loader.load_messages(keys, job.targets)
        user = job.user
        assert user
    statements = [
        versions.NewStatement(
            _set_order_and_speaker(claim, message, order, user.username),
            message.author_id,
            message.id,
            message.own_expires_at,
        )
        for order, (message, claim) in enumerate(propose(messages, ZoneInfo(user.timezone)))
    ]
    with leases.complete_job(job) as keys:
        message_loader.require_unchanged_messages(keys, messages)
        statement_ids = versions.record_statements(keys, _drop_recorded_statements(keys, statements))
        rows = Statement.objects.filter(space_id=keys.space_id, id__in=statement_ids).exclude(fact_id=None)
        facts = {(row.fact_id or row.id, row.author_id, versions.decrypt_claim(keys, row).text) for row in rows}
        review_queue.quarantine_items(keys, Flag.Kind.FACT, quarantine.find_blocked_items(keys, facts))
        on_finish()


def _drop_recorded_statements(keys: SpaceKeys, statements: list[versions.NewStatement]) -> list[versions.NewStatement]:
    """An edited message is extracted again, so its unchanged claims are already recorded."""
    rows = Statement.objects.filter(
        space_id=keys.space_id, message_id__in={statement.message_id for statement in statements}
    )
    recorded = {
        (row.message_id, (claim := versions.decrypt_claim(keys, row)).slot, claim.value, claim.retracts) for row in rows
    }
    return [s for s in statements if (s.message_id, s.claim.slot, s.claim.value, s.claim.retracts) not in recorded]


def _set_order_and_speaker(claim: Claim, message: DecryptedMessage, order: int, username: str) -> Claim:
    changes: dict[str, object] = {"place": message.position * _MAX_CLAIMS_PER_MESSAGE + order}
    # Several named speakers can share one account, so "I" refers to `message.name`.
    if message.name and normalise_text(message.name) != normalise_text(username) and message.role == "user":
        changes |= dict(attribute_to_speaker(claim, message.name))
    return Claim(**claim.model_dump() | changes)
