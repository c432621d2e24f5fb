"""Tombstones for erased statements, which an export can contain without their messages."""

from collections.abc import Iterable

from accounts.keys import SpaceKeys
from memory.facts.claims import Claim
from memory.messages import tombstones
from memory.messages.tombstones import Cause, TombstoneData


def hash_claim(keys: SpaceKeys, author_id: int, claim: Claim) -> bytes:
    return keys.compute_digest(
        "claim", str(author_id), *claim.slot, claim.value, str(claim.at.timestamp()), str(claim.retracts)
    )


def create_tombstones(keys: SpaceKeys, claims: Iterable[tuple[int, Claim]], cause: Cause) -> None:
    """`claims` are (author id, claim) pairs. An export can contain a statement without its message."""
    tombstones.save_tombstones(
        keys, {hash_claim(keys, author_id, claim): TombstoneData(None, claim.at) for author_id, claim in claims}, cause
    )
