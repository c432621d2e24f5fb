"""Every content table is covered by erasure, export and backups, and messages have one ingestion path."""

import re
from pathlib import Path
from uuid import uuid4

import pytest
from django.apps import apps
from django.core.management import call_command

from accounts import scope
from accounts.backups import dump
from accounts.models import SpaceRow
from memory import registry
from memory.index.derived_type import DerivedType
from memory.models import Flag
from memory.moderation import flag_review
from tests.support.api_client import create_shared_space

ROOT = Path(__file__).parents[2]
# Sources, the index, and bookkeeping. Any other content table must belong to a derived type.
NON_DERIVED_MODELS = {"Message", "Secret", "File", "Blob", "Import", "Entry", "Share", "JobError", "TokenLabel"}
NON_DERIVED_MODELS |= {"Preview", "Tombstone", "ErasureTrace", "QuarantinedSentence"}


def test_every_content_table_is_registered_and_every_table_is_backed_up():
    registered = {model.__name__ for derived_type in registry.DERIVED_TYPES for model in derived_type.models}
    assert {
        model.__name__ for model in apps.get_models() if issubclass(model, SpaceRow)
    } == registered | NON_DERIVED_MODELS
    table_names = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    assert {table.name for table in dump.list_tables()} == table_names


def test_an_entry_of_no_registered_type_is_an_error(ann):
    with scope.user_scope(ann.actor) as spaces, pytest.raises(LookupError):
        registry.load_index_items(spaces.get_writable_keys(), [uuid4()])


def test_a_new_type_needs_only_its_registration(ann, moderator):
    calls = set()

    class RecordingType(DerivedType):
        def __getattribute__(self, name):
            calls.add(name)
            return super().__getattribute__(name)

    registry.DERIVED_TYPES.append(recording_type := RecordingType())
    try:
        space = create_shared_space(owner=ann)
        ann.send_and_wait("I live in Leeds.", "The kayak is red.", space=space)
        ann.export()
        ann.patch(f"/spaces/{space}", retention_days=30)
        call_command("rotate_keys", "--space", space)
        flag_id = ann.post("/reports", kind="fact", id=ann.list_facts()[0]["id"], reason="Wrong")["id"]
        flag_review.resolve_flags(moderator.actor, flag_ids=[flag_id], state=Flag.State.QUARANTINED)
        ann.forget("kayak")
    finally:
        registry.DERIVED_TYPES.remove(recording_type)
    assert {name for name in vars(DerivedType) if not name.startswith("_")} - calls == {"models", "export_records"}


def test_only_the_ingestion_pipeline_inserts_messages():
    paths = [path for package in ("memory", "openclaw_site", "workers") for path in (ROOT / package).rglob("*.py")]
    pattern = re.compile(r"\binsert_messages\(|INSERT INTO memory_message\b|\bMessage\.objects\.(bulk_)?create")
    assert {path.name for path in paths if pattern.search(path.read_text())} == {"store.py", "pipeline.py"}
