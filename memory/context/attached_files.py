"""Loads the text of a conversation's files, which each prompt includes up to a token budget."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from accounts import sql
from accounts.keys import SpaceKeys
from accounts.scope import Spaces
from memory.attachments import attachment_jobs
from memory.context import render
from memory.messages import store
from memory.messages.expiry import build_unexpired_filter, build_visible_sql
from memory.messages.sources import CAPTION_CLIENT_ID, FILE_NAME_CLIENT_ID
from memory.models import File, UploadState
from memory.retrieval import results
from memory.retrieval.ranking import Hit
from memory.retrieval.results import Memory
from memory.text import tokens

_MAX_FILES, _MAX_CHUNKS = 20, 5000
# The tokens of the preamble and tags around a file's text, excluding its name.
_FRAME_TOKENS = 60


class AttachedFile(NamedTuple):
    name: str
    chunks: list[Memory]
    is_complete: bool

    def render_text(self) -> str:
        return render.render_file(self.name, self.chunks, is_complete=self.is_complete)


def find_files(keys: SpaceKeys, session: str, attachment_ids: Sequence[UUID]) -> list[File]:
    """Returns the files that were uploaded to `session` or are in `attachment_ids`, newest first."""
    statement = "SELECT id FROM memory_file WHERE space_id = %s AND (attached_in = %s OR id = ANY(%b::uuid[]))"
    if not (
        id_rows := sql.execute_query(
            statement, [keys.space_id, keys.compute_digest("session", session), list(attachment_ids)]
        )
    ):
        return []
    rows = File.objects.filter(
        build_unexpired_filter(),
        Q(state__isnull=False),
        space_id=keys.space_id,
        id__in=[file_id for (file_id,) in id_rows],
    )
    return list(rows.order_by("-created_at")[:_MAX_FILES])


def _list_chunks(keys: SpaceKeys, file: File) -> list[tuple[UUID, int]]:
    """Returns each chunk's id and token count, in file order."""
    label_digests = [
        store.hash_client_id(keys, file.author_id, str(file.id), name)
        for name in (FILE_NAME_CLIENT_ID, CAPTION_CLIENT_ID)
    ]
    return sql.execute_query(
        f"SELECT c.id, e.tokens FROM memory_message m"
        f" {sql.build_lookup_join('memory_chunk', 'c', 'm', message_id='m.id')}"
        f" {sql.build_lookup_join('memory_entry', 'e', 'c', id='c.id')} WHERE m.space_id = %s AND m.session_id = %s"
        f" AND client_id_digest <> ALL(%b::bytea[]) AND {build_visible_sql('m')} ORDER BY m.position, c.part"
        f" LIMIT {_MAX_CHUNKS}",
        [keys.space_id, file.session_id, label_digests],
    )


def load_files(spaces: Spaces, keys: SpaceKeys, files: Sequence[File], *, budget: int) -> list[AttachedFile]:
    """Returns the files oldest first. Short files are complete; longer ones are truncated to share `budget`."""
    chunks_by_file = {file.id: _list_chunks(keys, file) for file in files}
    loaded = {}
    for index, file in enumerate(
        sorted(files, key=lambda file: sum(token_count for _, token_count in chunks_by_file[file.id]))
    ):
        name, hits = attachment_jobs.read_file_label(keys, file).name, []
        used_tokens = _FRAME_TOKENS + tokens.count_tokens(name)
        for chunk_id, token_count in chunks_by_file[file.id]:
            if used_tokens + token_count + 1 > budget // (len(files) - index):
                break
            hits.append(Hit(keys.space_id, chunk_id, "chunk", 0, False, 0, False))
            used_tokens += token_count + 1
        budget -= used_tokens
        is_complete = file.state == UploadState.DONE and len(hits) == len(chunks_by_file[file.id]) < _MAX_CHUNKS
        loaded[file.id] = AttachedFile(name, results.load_memories(spaces, hits), is_complete)
    return [loaded[file.id] for file in reversed(files)]
