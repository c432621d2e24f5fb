import threading

import pytest

from accounts import keys, scope, sql
from memory.maintenance import key_rotation, rekeying
from tests.support.api_client import dump_decrypted_values, run_maintenance


def get_key_generations(person):
    with scope.user_scope(person.actor):
        return {generation for (generation,) in sql.execute_query("SELECT get_byte(content, 0) FROM memory_message")}


def test_data_key_rotation_works_under_load_and_resumes_after_a_crash(ann, monkeypatch):
    space = ann.actor.private_space_id
    ann.send_and_wait(
        "I live in Leeds.", "The kayak is red.", "The kayak is red.", "My password is hunter2", *["ok"] * 20
    )
    ann.upload("/attachments", "lease.txt", "Rent is due on Fridays.")
    run_maintenance(ann, "merge")
    plaintext_before, results_before = (
        set(dump_decrypted_values(ann).splitlines()),
        ann.post("/recall", query="What colour is my boat?")["results"],
    )
    with scope.space_scope(space) as old_keys:
        pass
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(rekeying, "rekey_index", lambda *_: 1 / 0)
        key_rotation.rotate_data_key(space)
    assert ann.recall("kayak")[0] == "The kayak is red."
    key_rotation.rotate_data_key(space)
    results_after = ann.post("/recall", query="What colour is my boat?")["results"]
    assert set(dump_decrypted_values(ann).splitlines()) == plaintext_before and get_key_generations(ann) == {1}
    # Vectors are quantised again after re-masking, so results with nearly equal scores can change order.
    assert results_after[0]["id"] == results_before[0]["id"]
    assert {hit["id"]: hit["score"] for hit in results_after} == pytest.approx(
        {h["id"]: h["score"] for h in results_before}, abs=0.2
    )
    with scope.space_scope(space) as new_keys, pytest.raises(keys.KeysChanged):
        assert new_keys.hash_terms(["kayak"]) != old_keys.hash_terms(["kayak"])
        old_keys.decrypt(new_keys.encrypt("x", column="a", row=space), column="a", row=space)

    writer_thread = threading.Thread(
        target=lambda: [ann.send_messages(f"Parcel ZX{n} came.", session=f"s{n % 3}") for n in range(40)]
    )
    writer_thread.start()
    for _ in range(3):
        key_rotation.rotate_data_key(space)
    writer_thread.join()
    ann.wait_for_jobs()
    assert get_key_generations(ann) == {4} and all(ann.recall(f"zx{n}")[0] == f"Parcel ZX{n} came." for n in range(40))
