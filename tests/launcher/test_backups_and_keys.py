import importlib.util
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest
from django.conf import settings
from django.core.management import call_command

from accounts import master_key
from accounts.backups import automatic
from accounts.errors import Invalid
from openclaw_site.launcher import doctor
from tests.support.api_client import Person, create_shared_space
from tests.support.installation import Installation
from tests.support.polling import wait_until


def test_backups_survive_rotation_and_not_a_purge(tmp_path):
    with Installation(tmp_path / "a") as first, Installation(tmp_path / "b") as second:
        old_backup, new_backup, key_path = (
            str(path) for path in (tmp_path / "old.backup", tmp_path / "new.backup", first.master_key_path)
        )
        process, ann = first.start_all_services(), first.add_user("annabel", "--staff")
        ann.send_and_wait("I live in Leeds.")
        attachment = ann.upload("/attachments", "a.txt", "Rent is due on Fridays.")
        ann.post("/reports", kind="fact", id=ann.list_facts()[0]["id"], reason="Wrong")
        assert "master key is not in it" in first.run("backup", old_backup)
        content = (tmp_path / "old.backup").read_bytes()
        assert b"annabel" not in content
        original_key = first.master_key_path.read_text().strip()
        first.run("rotate_keys")
        assert first.master_key_path.read_text().split()[1:] == ["retired", original_key]
        ann.send_and_wait("I moved to York.")
        assert "has users" in first.run_command("restore", old_backup).stderr

        assert (
            "master key is missing" in second.run_command("restore", old_backup).stderr
            and not second.master_key_path.exists()
        )
        (tmp_path / "cut.backup").write_bytes(content[:-30])
        second.environment["OPENCLAW_MASTER_KEY_FILE"] = key_path
        assert "truncated" in second.run_command("restore", str(tmp_path / "cut.backup")).stderr
        assert "Review" not in second.run("restore", old_backup)
        second.start_web()
        restored = Person(second.address, ann.token)
        assert restored.list_fact_triples() == [("user", "city", "Leeds")] and restored.recall("rent")[0].startswith(
            "Rent"
        )
        assert restored.http.get(f"/attachments/{attachment['id']}/content").text == "Rent is due on Fridays."
        restored.send_messages("I live in Oslo.")

        assert (
            "Nothing was changed" in second.run_command("purge").stderr
            and original_key in first.master_key_path.read_text()
        )
        first.run("purge", "--forget-others")
        assert (
            original_key not in first.master_key_path.read_text()
            and "not the one" in second.run_command("restore", old_backup).stderr
        )
        ann.send_and_wait("The kayak is red.")
        assert ann.list_fact_triples() == [("user", "city", "York")] and ann.recall("rent")[0].startswith("Rent")
        report, recovery_key = first.run("doctor"), first.run("doctor", "--recovery-key").strip()
        assert "Every queue has a worker" in report and "unlocked" in report
        assert recovery_key not in report + first.log.read_text()
        process.terminate()
        process.wait(30)

        first.run("lock_key", stdin_text="plum tree\n")
        assert (
            recovery_key not in first.master_key_path.read_text()
            and "is locked" in first.run_command("backup", new_backup).stderr
        )
        assert "locked by a passphrase" in first.run("doctor", OPENCLAW_MASTER_PASSPHRASE="plum tree")
        first.master_key_path.unlink()
        first.run("reindex", OPENCLAW_MASTER_KEY=recovery_key)


def test_automatic_backups_follow_their_schedule_and_expire(tmp_path, configure):
    configure(BACKUP_DIR=tmp_path)
    stale = automatic.create_backup()
    automatic.run_backup_schedule()
    assert automatic.list_backups() == [stale]
    os.utime(stale, (0, time.time() - 8 * 86_400))
    automatic.run_backup_schedule()
    assert len(automatic.list_backups()) == 1 and not stale.exists()


def test_a_backup_is_made_before_a_migration_and_restores_into_the_newer_release(tmp_path):
    with Installation(tmp_path / "a") as first, Installation(tmp_path / "b") as second:
        first.add_user("ann")
        first.run("migrate", "admin", "0002", "--database", "owner")
        backup = first.run_command("signin", "ann").stderr.partition("Backed up before migrating: ")[2].strip()
        second.environment["OPENCLAW_MASTER_KEY_FILE"] = str(first.master_key_path)
        second.run("migrate")
        second.run("restore", backup)
        assert "Sign-in link" in second.run("signin", "ann")


def test_a_corrupt_or_stale_backup_is_reported_and_replaced(tmp_path, configure, administrator):
    def get_backup_statuses():
        metrics = administrator.http.get(f"{administrator.address}/metrics").text
        return (
            next(doctor._check_backups())[0],
            "openclaw_backup_ok 1" in metrics,
            "errornote" in browser.get("/admin/").text,
        )

    configure(BACKUP_DIR=tmp_path)
    browser = administrator.create_browser_client()
    automatic.run_backup_schedule()
    for invalidate in (
        lambda path: os.truncate(path, 500),
        lambda path: os.utime(path, (0, time.time() - 30 * 86_400)),
    ):
        path = automatic.create_backup()
        assert get_backup_statuses() == ("ok", True, False)
        # Hold the lock, so that the scheduled task does not replace the backup before the assertion.
        with automatic._lock_backup_directory(blocking=True):
            invalidate(path)
            assert get_backup_statuses() == ("FIX", False, True)
        automatic.run_backup_schedule()
        assert wait_until(lambda: get_backup_statuses() == ("ok", True, False))


def test_no_command_replaces_a_file_that_it_did_not_write(tmp_path, ann):
    (unrelated_file := tmp_path / "notes.txt").write_text("Mine")
    key = settings.MASTER_KEY_FILE.read_bytes()
    for index, arguments in enumerate([["backup"], ["export", ann.name], ["service", "--to"]]):
        for path in (settings.MASTER_KEY_FILE, unrelated_file):
            with pytest.raises(Invalid, match="another name"):
                call_command(*arguments, str(path))
        for _ in range(2):
            call_command(*arguments, str(tmp_path / str(index)))
    assert settings.MASTER_KEY_FILE.read_bytes() == key and unrelated_file.read_text() == "Mine"


def test_setting_a_passphrase_keeps_a_concurrently_added_key(tmp_path):
    # Load a separate copy of the module, so that the running installation keeps its keys.
    keys = importlib.util.module_from_spec(master_key.__spec__)
    keys.__spec__.loader.exec_module(keys)
    keys.settings = SimpleNamespace(MASTER_KEY="", MASTER_KEY_FILE=tmp_path / "key", MASTER_PASSPHRASE="")
    keys.create_key_if_missing()
    with ThreadPoolExecutor() as pool:
        with keys.lock_keys():
            future = pool.submit(keys.set_passphrase, "plum")
            assert not wait([future], timeout=1).done
            keys.add_key()
            expected = keys.get_all_keys()
        future.result()
    keys.settings.MASTER_PASSPHRASE = "plum"
    assert keys.is_locked() and keys.get_all_keys() == expected and len(expected) == 2


def test_a_restore_replays_the_journal_or_revokes_every_token(tmp_path):
    with (
        Installation(tmp_path / "a") as first,
        Installation(tmp_path / "b") as second,
        Installation(tmp_path / "c") as third,
    ):
        assert "migrate" in first.run_command("web").stderr.splitlines()[0]
        ann, bob, cat, web = *(first.add_user(name) for name in ("ann", "bob", "cat")), first.start_web()
        space, leaked = create_shared_space(owner=ann, member=bob), ann.create_token_client()
        ann.send_messages("I live in Zorblat. The kayak is red.", space=space)
        first.run("backup", backup := str(tmp_path / "a.backup"))
        ann.delete(f"/tokens/{ann.get('/tokens')['results'][-1]['id']}")
        ann.delete(f"/spaces/{space}/members/bob")
        ann.forget("Zorblat")
        cat.delete("/me")
        web.terminate()

        second.environment["OPENCLAW_MASTER_KEY_FILE"] = str(first.master_key_path)
        second.run("restore", backup)
        second.start_web()
        ann, bob, cat, leaked = (Person(second.address, client.token) for client in (ann, bob, cat, leaked))
        assert ann.list_message_contents(space=space) == ["The kayak is red."]
        assert [client.get_status_code("GET", f"/spaces/{space}") for client in (bob, cat, leaked)] == [404, 401, 401]

        # A copy of the journal cannot hold what was appended after it was taken.
        shutil.copytree(first.master_key_path.parent, third.master_key_path.parent)
        assert f"ann: owner of space {space}" in third.run("restore", backup)
        assert third.run("shell", "-v", "0", "-c", "print(Token.objects.count())") == "0\n"
