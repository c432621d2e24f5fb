"""Key rotation while the server is running. An interrupted rotation is completed by the next run."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from django.apps import apps
from django.db import transaction

from accounts import journal, master_key, scope, sql
from accounts.backups import automatic
from accounts.errors import CannotStart, NotFound
from accounts.fields import SealedField
from accounts.keys import HEADER_BYTES, KeyMaterial
from accounts.models import (
    AuditEvent,
    EncryptedModel,
    FormerMembership,
    Installation,
    KeyHolder,
    MasterKey,
    Membership,
    Space,
    SpaceRow,
)
from memory.maintenance import rekeying
from memory.models import Blob, Flag

_ROW_BATCH_SIZE, _BLOB_BATCH_SIZE = 2000, 16


def list_key_holder_ids() -> list[UUID]:
    """Returns the id of every space and of the installation."""
    return [*Membership.objects.order_by("space_id").values_list("space_id", flat=True).distinct(), Installation.ID]


@contextmanager
def _lock_key_holder(holder_id: UUID) -> Iterator[KeyHolder]:
    if holder_id == Installation.ID:
        with transaction.atomic():
            yield Installation.objects.select_for_update().get()
    else:
        with scope.space_scope(holder_id) as keys:
            scope.lock_space(keys)
            yield Space.objects.get(id=holder_id)


def _save_key_material(holder: KeyHolder, material: KeyMaterial) -> None:
    holder.set_key_material(material)
    holder.save(update_fields=["wrapped_key", "master_key"])


def is_master_rotation_incomplete() -> bool:
    return MasterKey.objects.exclude(fingerprint=master_key.get_current_key().fingerprint).exists()


def rotate_master_key() -> None:
    """The old key is kept as a retired key, so that older backups can still be decrypted."""
    if not is_master_rotation_incomplete():
        master_key.require_writable()
        master_key.add_key()
    # After this delay, no process wraps a new space's key with the old master key.
    time.sleep(master_key.CACHE_TTL_SECONDS)
    _wait_for_open_transactions()
    for holder_id in list_key_holder_ids():
        with suppress(NotFound), _lock_key_holder(holder_id) as holder:
            if bytes(holder.master_key_id) != master_key.get_current_key().fingerprint:
                _save_key_material(holder, holder.unwrap_keys().material)
    sql.execute_query(
        "DELETE FROM accounts_masterkey WHERE fingerprint <> %s", [master_key.get_current_key().fingerprint]
    )


def _wait_for_open_transactions() -> None:
    """Waits for every transaction that may have read the previous keys."""
    [(cutoff,)] = sql.execute_query("SELECT clock_timestamp()")
    older_transactions_sql = (
        "SELECT FROM pg_stat_activity WHERE xact_start < %s AND datname = current_database() AND usename = current_user"
    )
    while sql.execute_query(older_transactions_sql, [cutoff]):
        time.sleep(0.01)


def rotate_data_key(holder_id: UUID) -> None:
    with _lock_key_holder(holder_id) as holder:
        material = holder.unwrap_keys().material
        if len(material.content) == 1:
            new_generation = {(material.generation + 1) % 256: os.urandom(32)}
            _save_key_material(holder, material.model_copy(update={"content": material.content | new_generation}))
    _wait_for_open_transactions()
    while sum(_reencrypt_column(holder_id, model, column) for model, column in _list_encrypted_columns(holder_id)):
        _wait_for_open_transactions()
    with _lock_key_holder(holder_id) as holder:
        old_keys = holder.unwrap_keys()
        current_generation = {old_keys.material.generation: old_keys.material.content[old_keys.material.generation]}
        _save_key_material(
            holder, KeyMaterial(lookup=old_keys.material.lookup, index=os.urandom(32), content=current_generation)
        )
        if holder_id != Installation.ID:
            rekeying.rekey_index(old_keys, holder.unwrap_keys())


def _list_encrypted_columns(holder_id: UUID) -> Iterator[tuple[type[EncryptedModel], str]]:
    space_models: list[type[EncryptedModel]] = [
        Space,
        *(model for model in apps.get_models() if issubclass(model, SpaceRow)),
    ]
    models: list[type[EncryptedModel]] = (
        [Installation, AuditEvent, Flag, FormerMembership] if holder_id == Installation.ID else space_models
    )
    for model in models:
        names = (field.name for field in model._meta.concrete_fields if isinstance(field, SealedField))
        yield from ((model, name) for name in names if name != "wrapped_key")


def _reencrypt_column(holder_id: UUID, model: type[EncryptedModel], column: str) -> int:
    """Returns the number of values that used an old key. A concurrently updated value is left unchanged."""
    table, last_id, row_count = model._meta.db_table, None, 0
    where = "space_id = %(space)s" if issubclass(model, SpaceRow) else "true"
    while True:
        with _lock_key_holder(holder_id) as holder:
            keys, qualified_column = holder.unwrap_keys(), f"{table}.{column}"
            rows = sql.execute_query(
                f"SELECT id, {column} FROM {table} WHERE {where} AND id >= %(after)s"
                f" AND substring({column} FOR 1) <> %(generation)b"
                f" ORDER BY id LIMIT {_BLOB_BATCH_SIZE if model is Blob else _ROW_BATCH_SIZE}",
                {
                    "space": holder_id,
                    "after": last_id or UUID(int=0),
                    "generation": keys.material.generation.to_bytes(),
                },
            )
            if not rows:
                return row_count
            new_ciphertexts = [
                keys.encrypt(
                    keys.decrypt_bytes(old_ciphertext, column=qualified_column, row=row_id),
                    column=qualified_column,
                    row=row_id,
                )
                for row_id, old_ciphertext in rows
            ]
            sql.execute_query(
                f"UPDATE {table} t SET {column} = new FROM unnest(%(ids)b::uuid[], %(old)b::bytea[], %(new)b::bytea[])"
                f" given (id, old, new), LATERAL (SELECT ctid FROM {table} WHERE {where} AND id = given.id OFFSET 0) k"
                f" WHERE t.ctid = k.ctid AND substring({column} FOR {HEADER_BYTES}) = old",
                {
                    "space": holder_id,
                    "ids": [row_id for row_id, _ in rows],
                    "old": [old_ciphertext[:HEADER_BYTES] for _, old_ciphertext in rows],
                    "new": new_ciphertexts,
                },
            )
        last_id, row_count = rows[-1][0], row_count + len(rows)


def purge_old_keys(*, forget_others: bool = False) -> Path | None:
    """Rotates every key, replaces the automatic backups with a new one and destroys the old keys.

    Returns the new backup's path. Raises `CannotStart` if another installation uses the same stored keys, unless
    `forget_others` confirms that those installations are no longer needed.
    """
    master_key.require_writable()
    with master_key.lock_keys():
        if (others := journal.find_other_installations()) and not forget_others:
            raise CannotStart(
                f"Nothing was changed. The master key in {master_key.describe_location()} is also used by"
                f" {', '.join(sorted({other.location for other in others}))}. Give this installation its own copy:"
                " save `doctor --recovery-key` in a new file and name that in OPENCLAW_MASTER_KEY_FILE. If the others"
                " and their backups are no longer needed, run `purge --forget-others`."
            )
        if is_master_rotation_incomplete():
            rotate_master_key()
        # Data keys are rotated first, so that the new master key never wraps an old data key.
        for holder_id in list_key_holder_ids():
            with suppress(NotFound):
                rotate_data_key(holder_id)
        rotate_master_key()
        backup = automatic.replace_all_backups()
        journal.update_key_fingerprint()
        master_key.drop_retired_keys()
        return backup
