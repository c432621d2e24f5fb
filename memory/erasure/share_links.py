"""The links from facts and chunks to their copies in other spaces."""

from collections import defaultdict
from uuid import UUID

from accounts.keys import SpaceKeys
from memory.facts.claims import Wording
from memory.models import Chunk, Share, Version


def create_share_link(
    keys: SpaceKeys, *, author_id: int, item_id: UUID, text: str, target_id: UUID, copy_id: UUID
) -> None:
    Share.objects.create(
        space_id=keys.space_id,
        id=copy_id,
        author_id=author_id,
        item_id=item_id,
        words=keys.compute_digest("shared", text),
        target_id=target_id,
    )


def delete_orphaned_links(keys: SpaceKeys) -> dict[tuple[UUID, int], list[UUID]]:
    """Deletes the links whose source text no longer exists, and returns their copy ids by (space id, author id)."""
    rows = Share.objects.filter(space_id=keys.space_id)
    if not (links := list(rows)):
        return {}
    item_ids = [row.item_id for row in links]
    texts = [
        (c.id, c.decrypt_field(keys, "text")) for c in Chunk.objects.filter(space_id=keys.space_id, id__in=item_ids)
    ]
    for version in Version.objects.filter(space_id=keys.space_id, fact_id__in=item_ids):
        texts.append((version.fact_id, Wording.model_validate_json(version.decrypt_field(keys, "wording")).text))
    existing_digests = {(item_id, keys.compute_digest("shared", text)) for item_id, text in texts}
    copies = defaultdict(list)
    for row in links:
        if (row.item_id, bytes(row.words)) not in existing_digests:
            copies[row.target_id, row.author_id].append(row.id)
    rows.filter(id__in=[copy_id for copy_ids in copies.values() for copy_id in copy_ids]).delete()
    return copies
