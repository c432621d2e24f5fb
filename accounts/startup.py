"""Start-up checks of the database and the master key."""

from django.db import transaction

from accounts import master_key, sql
from accounts.errors import CannotStart
from accounts.keys import KeyMaterial
from accounts.models import Installation


def require_restricted_role() -> None:
    [(can_bypass_security,)] = sql.execute_query(
        "SELECT rolsuper OR rolbypassrls OR pg_has_role(relowner, 'MEMBER') FROM pg_roles, pg_class "
        "WHERE rolname = current_user AND pg_class.oid = 'accounts_space'::regclass"
    )
    if can_bypass_security:
        raise CannotStart(
            "OPENCLAW_DATABASE_URL names a role that can escape row-level security. Use one that is "
            "not a superuser, lacks BYPASSRLS and does not own the tables."
        )


def is_restoring() -> bool:
    return sql.execute_query("SELECT obj_description(to_regclass('accounts_installation'), 'pg_class')") == [
        ("restoring",)
    ]


def require_known_master_keys() -> bool:
    """Returns whether the database records any master key. It uses no model, so it works before a migration."""
    fingerprints = [
        bytes(fingerprint) for (fingerprint,) in sql.execute_query("SELECT fingerprint FROM accounts_masterkey")
    ]
    if not all(map(master_key.find_key_by_fingerprint, fingerprints)):
        raise CannotStart(
            f"The master key in {master_key.describe_location()} is not the one that this data was encrypted "
            "with. Point OPENCLAW_MASTER_KEY_FILE at the right key."
        )
    return bool(fingerprints)


def require_master_key() -> None:
    """Generates a master key only for a database that has never had one."""
    with transaction.atomic():
        sql.execute_query("SELECT pg_advisory_xact_lock(0)")
        if not require_known_master_keys():
            master_key.create_key_if_missing()
            (installation := Installation(id=Installation.ID)).set_key_material(KeyMaterial.generate_random())
            installation.save(force_insert=True)
