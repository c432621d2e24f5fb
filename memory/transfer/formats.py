"""Detects an upload's format from its content and parses it into records. Invalid items are reported and skipped."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import PurePosixPath
from typing import IO, Any
from zoneinfo import ZoneInfo

from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, Invalid, add_location
from memory import archives
from memory.attachments import files
from memory.facts.export import FACTS_FILENAME, FactRecord
from memory.inputs import parse_json, validate_input
from memory.text import charset
from memory.text.scripts import normalise_text
from memory.transfer import chats, export_archive, json_items, notes
from memory.transfer.json_items import JsonItem
from memory.transfer.records import NATIVE_EXPORT_CONTEXT, Conversation, Document, Record, SharedRecord, SkippedRecord

MAX_UNPACKED_BYTES, _MAX_ARCHIVE_DEPTH, _MAX_MARKDOWN_CHARACTERS = 20 * 2**30, 2, 10 * 2**20
_SAMPLE_BYTES = 2**20
# A JSON file that starts with more unrecognised items than this is in an unsupported format.
_MAX_LEADING_UNKNOWN_ITEMS = 20
_MARKDOWN_SUFFIXES = (".md", ".markdown", ".txt")
_APP_EXPORT_FILENAME = re.compile(r"(?:conversations.*|memories)\.json")
_MALFORMED_ITEM_ERRORS = (KeyError, TypeError, AttributeError, ValueError, IndexError, RecursionError)
Opener = Callable[[], IO[bytes]]


class _UnknownFormatError(Invalid):
    pass


@dataclass
class UploadParser:
    """A single pass over an upload. Parsing is deterministic: it yields the same records in the same order."""

    username: str
    zone: ZoneInfo
    progress: float = 0
    _unpacked_bytes: int = 0

    def parse_records(self, name: str, opener: Opener) -> Iterator[Record]:
        try:
            yield from _merge_single_messages(self._parse_file(name, opener, depth=0, progress_range=(0, 1)))
        except Invalid as error:
            yield SkippedRecord(messages=0, error=error.detail)

    def _parse_file(
        self, name: str, opener: Opener, *, depth: int, progress_range: tuple[float, float], size: int | None = None
    ) -> Iterator[Record]:
        try:
            sample = (file := opener()).read(_SAMPLE_BYTES)
            if sample.startswith(archives.SIGNATURES):
                yield from self._parse_archive(archives.open_archive(file), depth + 1, progress_range)
                return
            size = file.seek(0, io.SEEK_END) if size is None else size
            for record in self._parse_text_file(name, opener, file, sample):
                self.progress = progress_range[0] + (progress_range[1] - progress_range[0]) * file.tell() / max(size, 1)
                yield record
        except archives.CORRUPTION_ERRORS:
            raise Invalid(ErrorCode.ZIP_DAMAGED) from None
        except UnicodeError:
            raise Invalid(ErrorCode.INVALID_ENCODING) from None

    def _parse_archive(
        self, archive: zipfile.ZipFile, depth: int, progress_range: tuple[float, float]
    ) -> Iterator[Record]:
        if depth > _MAX_ARCHIVE_DEPTH:
            raise Invalid(ErrorCode.ZIP_NESTED_TOO_DEEP, limit=_MAX_ARCHIVE_DEPTH)
        paths = {entry: PurePosixPath(entry.filename.replace("\\", "/").lower()) for entry in archive.filelist}
        paths = {e: path for e, path in paths.items() if not (path.name.startswith(".") or "__macosx" in path.parts)}
        for entry in (
            entry
            for entry, path in paths.items()
            if path.name == export_archive.MANIFEST_FILENAME and entry.file_size < _SAMPLE_BYTES
        ):
            self._count_unpacked_bytes([entry])
            if export_archive.FORMAT_NAME.encode() in (manifest := archive.read(entry)):
                yield from self._parse_native_export(
                    archive, entry.filename[: -len(export_archive.MANIFEST_FILENAME)], manifest
                )
                return
        selected_entries = [
            entry
            for entry, path in paths.items()
            if path.suffix in (".json", ".jsonl", ".ndjson", ".md", ".markdown", ".zip")
        ]
        # A chat application's export also contains the user's uploads, which are not imported.
        if any(paths[entry].name.startswith("conversations") for entry in selected_entries):
            selected_entries = [
                entry for entry in selected_entries if _APP_EXPORT_FILENAME.fullmatch(paths[entry].name)
            ] or selected_entries
        self._count_unpacked_bytes(selected_entries)
        start, progress_per_byte, is_recognised = (
            progress_range[0],
            (progress_range[1] - progress_range[0]) / max(sum(entry.file_size for entry in selected_entries), 1),
            False,
        )
        for entry in sorted(selected_entries, key=paths.__getitem__):
            end, name = start + progress_per_byte * entry.file_size, paths[entry].name
            try:
                for record in self._parse_file(
                    name, partial(archive.open, entry), depth=depth, progress_range=(start, end), size=entry.file_size
                ):
                    yield _add_error_location(name, record)
                is_recognised = True
            except Invalid as error:
                if not isinstance(error, _UnknownFormatError) or name.startswith("conversations"):
                    is_recognised = True
                    yield SkippedRecord(messages=0, error=add_location(name, error.detail))
            start = end
        if not is_recognised:
            raise _UnknownFormatError(ErrorCode.IMPORT_FORMAT_UNSUPPORTED)

    def _count_unpacked_bytes(self, entries: list[zipfile.ZipInfo]) -> None:
        archives.validate_entries(entries, MAX_UNPACKED_BYTES - self._unpacked_bytes)
        self._unpacked_bytes += sum(entry.file_size for entry in entries)

    def _parse_text_file(self, name: str, opener: Opener, file: IO[bytes], sample: bytes) -> Iterator[Record]:
        if not sample.strip():
            raise _UnknownFormatError(ErrorCode.FILE_EMPTY)
        if (encoding := charset.detect_encoding(sample)) is None:
            raise _UnknownFormatError(ErrorCode.IMPORT_FORMAT_UNSUPPORTED)
        prefix = sample.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")
        file.seek(0)
        stream, is_markdown = io.TextIOWrapper(file, encoding), name.lower().endswith(_MARKDOWN_SUFFIXES)
        if json_items.is_json(prefix) and not (is_markdown and prefix.lstrip().startswith("[[")):
            reader = json_items.parse_json_lines if json_items.is_json_lines(prefix) else json_items.parse_json_values
            yield from self._parse_json_items(reader(stream), lambda: reader(io.TextIOWrapper(opener(), encoding)))
        elif is_markdown or (
            re.search(r"^(?:#+|[-*]) ", prefix, re.MULTILINE) and not prefix.lstrip().startswith(("<", "%PDF"))
        ):
            if len(content := stream.read(_MAX_MARKDOWN_CHARACTERS + 1)) > _MAX_MARKDOWN_CHARACTERS:
                raise Invalid(ErrorCode.MARKDOWN_TOO_LARGE, limit=_MAX_MARKDOWN_CHARACTERS // 2**20)
            yield from notes.parse_markdown_notes(name, content, self.zone)
        else:
            raise _UnknownFormatError(ErrorCode.IMPORT_FORMAT_UNSUPPORTED)

    def _parse_json_items(
        self, items: Iterator[JsonItem], reread_items: Callable[[], Iterator[JsonItem]]
    ) -> Iterator[Record]:
        leading_failures: list[SkippedRecord] | None = []
        session, number, get_owner_id = "", 0, cache(lambda: self._select_mem0_user(reread_items()))
        for item in _flatten_mem0_results(items):
            fields = chats.lowercase_keys(item.value) if isinstance(item.value, dict) else {}
            if "role" in fields:
                session, number = session or f"import-{chats.derive_stable_id(fields)}", number + 1
            if "memory" in fields and _get_mem0_user_id(fields) not in ("", get_owner_id()):
                records: Iterator[Record] | None = iter([SkippedRecord(messages=1)])
            else:
                records = self._parse_json_object(fields, session, number)
            if records is None:
                cause = item.error or ErrorText(ErrorCode.UNKNOWN_IMPORT_RECORD)
                failure = SkippedRecord(messages=1, error=add_location(item.location, cause))
                if leading_failures is None:
                    yield failure
                elif len(leading_failures := [*leading_failures, failure]) > _MAX_LEADING_UNKNOWN_ITEMS:
                    break
                continue
            yield from leading_failures or ()
            leading_failures = None
            yield from _convert_errors_to_skipped_records(item, records)
        if leading_failures:
            # A file with only a malformed line is reported as truncated JSON, not as an unsupported format.
            raise (
                Invalid(add_location(item.location, item.error))
                if item.error
                else _UnknownFormatError(ErrorCode.IMPORT_FORMAT_UNSUPPORTED)
            )

    def _parse_json_object(self, fields: dict[str, Any], session: str, number: int) -> Iterator[Record] | None:
        if "mapping" in fields or "current_node" in fields:
            return chats.parse_chatgpt_conversation(fields, self.zone)
        if "chat_messages" in fields:
            return chats.parse_claude_conversation(fields, self.zone)
        if "conversations_memory" in fields:
            return notes.parse_markdown_notes("claude", str(fields["conversations_memory"] or ""), self.zone)
        if "memory" in fields:
            return notes.parse_mem0_memory(fields, self.zone)
        if "role" in fields:
            return chats.parse_generic_message(fields, self.zone, session=session, number=number)
        return chats.parse_generic_conversation(fields, self.zone) if "messages" in fields else None

    def _select_mem0_user(self, items: Iterator[JsonItem]) -> str:
        user_ids = {
            _get_mem0_user_id(item.value) for item in _flatten_mem0_results(items) if isinstance(item.value, dict)
        } - {""}
        matching_ids = user_ids & {normalise_text(self.username)}
        if len(user_ids) > 1 and not matching_ids:
            raise Invalid(ErrorCode.AMBIGUOUS_MEM0_USER)
        return next(iter(matching_ids or user_ids), "")

    def _parse_native_export(self, archive: zipfile.ZipFile, directory: str, manifest_json: bytes) -> Iterator[Record]:
        manifest = validate_input(export_archive.Manifest, parse_json(manifest_json))
        if manifest.version > export_archive.FORMAT_VERSION:
            raise Invalid(ErrorCode.EXPORT_TOO_NEW)
        self._count_unpacked_bytes(archive.filelist)
        spaces = {str(space.id): space for space in manifest.spaces}
        record_types = {
            export_archive.CONVERSATIONS_FILENAME: Conversation,
            export_archive.ATTACHMENTS_FILENAME: Document,
            FACTS_FILENAME: FactRecord,
        }
        if missing := [name for name in record_types if directory + name not in archive.NameToInfo]:
            raise Invalid(ErrorCode.EXPORT_INCOMPLETE, name=missing[0])
        total_bytes, parsed_bytes = sum(archive.getinfo(directory + name).file_size for name in record_types), 0

        def parse_item(record_type: Any, item: JsonItem) -> Iterator[Record]:
            if item.error:
                raise Invalid(item.error)
            space, record = (
                spaces[item.value["space"]],
                validate_input(record_type, item.value, context=NATIVE_EXPORT_CONTEXT),
            )
            if isinstance(record, Document):
                if record.file and archive.getinfo(directory + record.file).file_size > files.MAX_ATTACHMENT_BYTES:
                    raise Invalid(ErrorCode.EXPORTED_FILE_TOO_LARGE)
                record.data = (
                    b"".join(iter(partial(archive.open(directory + record.file).read, _SAMPLE_BYTES), b""))
                    if record.file
                    else None
                )
            yield (
                record
                if space.private
                else SharedRecord.model_construct(space_id=space.id, space_name=space.name, record=record)
            )

        for name, record_type in record_types.items():
            for item in json_items.parse_json_lines(
                io.TextIOWrapper(file := archive.open(directory + name), "utf-8-sig")
            ):
                self.progress = (parsed_bytes + file.tell()) / total_bytes
                yield from (
                    _add_error_location(name, record)
                    for record in _convert_errors_to_skipped_records(item, parse_item(record_type, item))
                )
            parsed_bytes += archive.getinfo(directory + name).file_size


def _flatten_mem0_results(items: Iterator[JsonItem]) -> Iterator[JsonItem]:
    """Expands the `results` array of a mem0 export, which may follow other keys."""
    for item in items:
        if isinstance(item.value, dict) and isinstance(results := item.value.get("results"), list):
            yield from (JsonItem(f"item {number}", value) for number, value in enumerate(results, 1))
        else:
            yield item


def _convert_errors_to_skipped_records(item: JsonItem, records: Iterator[Record]) -> Iterator[Record]:
    fields = item.value if isinstance(item.value, dict) else {}
    name = fields.get("conversation_id") or fields.get("uuid") or fields.get("id")
    location = f"{item.location} ({chats.sanitize_text(name)[:60]})" if isinstance(name, str) else item.location
    try:
        yield from (_add_error_location(location, record) for record in records)
    except (Invalid, *_MALFORMED_ITEM_ERRORS) as error:
        cause = error.detail if isinstance(error, Invalid) else ErrorText(ErrorCode.INVALID_IMPORT_FIELD)
        yield SkippedRecord(messages=1, error=add_location(location, cause))


def _add_error_location(location: str, record: Record) -> Record:
    if isinstance(record, SkippedRecord) and record.error:
        return SkippedRecord(messages=record.messages, error=add_location(location, record.error))
    return record


def _is_single_message(conversation: Conversation) -> bool:
    return len(conversation.messages) == 1 and not (
        conversation.title or conversation.summary or conversation.released_secrets
    )


def _merge_single_messages(records: Iterator[Record]) -> Iterator[Record]:
    """Merges consecutive single-message records of a session. Pending messages are yielded before an error."""
    pending: Conversation | None = None
    size = 0
    try:
        for record in records:
            single = record if isinstance(record, Conversation) and _is_single_message(record) else None
            if pending and not (
                single
                and single.session == pending.session
                and len(pending.messages) < chats.MAX_MESSAGES_PER_RECORD
                and size < _SAMPLE_BYTES
            ):
                yield pending
                pending, size = None, 0
            if single is None:
                yield record
                continue
            size += len(single.messages[0].content)
            if pending:
                pending.messages += single.messages
            pending = pending or single
    except Invalid:
        yield from [pending] if pending else []
        raise
    yield from [pending] if pending else []


def _get_mem0_user_id(memory: dict[str, Any]) -> str:
    return "" if memory.get("user_id") is None else normalise_text(str(memory["user_id"])).strip()
