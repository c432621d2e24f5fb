from datetime import timedelta

from django.utils.timezone import now

from accounts import scope
from accounts.models import Space
from tests.support.api_client import create_shared_space, dump_decrypted_values, run_maintenance


def format_days_ago(days):
    return (now() - timedelta(days)).isoformat()


def end_undo_period(person, space):
    with scope.user_scope(person.actor):
        Space.objects.filter(id=space).update(retention_undo_until=now())
    run_maintenance(person, "expire", space=space)


def test_shortening_retention_reports_counts_notifies_members_and_can_be_undone(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    bob.send_and_wait("I live in Zorblat.", "The kayak is red.", at=format_days_ago(400), space=space)
    bob.patch(f"/facts/{bob.list_facts()[0]['id']}", pinned=True)
    facts = bob.list_facts()
    bob.send_and_wait("The tent is green.", space=space)
    assert ann.get(f"/spaces/{space}/retention", days=30) == {"messages": 2, "facts": 1}
    web_client = ann.create_browser_client()
    assert "2 messages and 1 facts" in web_client.post(f"/spaces/{space}", data={"retention_days": 30}).text
    assert ann.get(f"/spaces/{space}")["retention_days"] is None

    assert ann.patch(f"/spaces/{space}", retention_days=30)["retention_undo_until"] > format_days_ago(-6)
    assert bob.list_message_contents(space=space) == ["The tent is green."] and bob.list_facts() == []
    assert bob.get("/audit")["results"][0]["counts"] == {"messages": 2, "facts": 1, "days": 30}
    assert "older than 30 days is hidden" in bob.create_browser_client().get("/facts").text
    bob.send_and_wait("The stove is old.", at=format_days_ago(50), space=space)
    assert run_maintenance(ann, "expire", space=space) == 0

    web_client.post(f"/spaces/{space}", data={"retention_days": "", "confirmed": 1})
    ann.wait_for_jobs()
    bob.wait_for_jobs()
    assert bob.list_facts() == facts and bob.recall("kayak")[0] == "The kayak is red."
    assert bob.recall("stove")[0] == "The stove is old." and not bob.get(f"/spaces/{space}")["retention_undo_until"]


def test_content_older_than_retention_is_erased_after_the_undo_period(ann):
    ann.send_and_wait("I live in Zorblat.", at=format_days_ago(40))
    ann.send_and_wait("I like rowing.", at=format_days_ago(5))
    ann.send_and_wait("I like chess.", expires_at=(explicit_expiry := format_days_ago(-90)))
    ann.patch(f"/spaces/{(space := ann.actor.private_space_id)}", retention_days=30)
    assert "Zorblat" not in str([ann.list_facts(), ann.list_message_contents(), ann.recall("Zorblat")])
    assert all(fact["expires_at"] < format_days_ago(-31) for fact in ann.list_facts())
    end_undo_period(ann, space)
    assert "Zorblat" not in dump_decrypted_values(ann)
    ann.patch(f"/spaces/{space}", retention_days=None)
    assert {f["object"]: (f["expires_at"] or "")[:19] for f in ann.list_facts()} == {
        "rowing": "",
        "chess": explicit_expiry[:19],
    }


def test_expired_messages_can_be_imported_after_retention_is_cleared(ann):
    def import_lines(count):
        line = '{"session": "s", "role": "user", "content": "Parcel %d came.", "at": "2020-01-01T00:00:00Z"}\n'
        report = ann.upload("/imports", "a.jsonl", "".join(line % n for n in range(count)))
        return report["imported"], report["skipped_by_reason"]["expired"]

    assert import_lines(1) == (1, 0)
    ann.patch(f"/spaces/{(space := ann.actor.private_space_id)}", retention_days=30)
    end_undo_period(ann, space)
    assert import_lines(2) == (0, 2)
    ann.patch(f"/spaces/{space}", retention_days=None)
    assert import_lines(2) == (2, 0) and ann.list_message_contents() == ["Parcel 0 came.", "Parcel 1 came."]
