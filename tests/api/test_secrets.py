import pytest

from tests.support.api_client import create_assistant_message, create_shared_space


def dump_model_visible_data(person):
    contexts = [person.get_context("What is my password, key or card?", session=session) for session in ("s", "new")]
    return str(
        [
            contexts,
            person.recall("password key card", kinds=["fact", "chunk"]),
            person.list_facts(),
            person.get("/sessions"),
        ]
    )


@pytest.mark.parametrize(
    ("content", "secret"),
    [
        ("my password is hunter2", "hunter2"),
        ("我的邮箱密码是Qq8812!x", "Qq8812!x"),
        ("use sk-proj-4f9a8b7c6d5e4f3a2b1c for my account", "sk-proj-4f9a8b7c6d5e4f3a2b1c"),
        ("I paid with 4111 1111 1111 1111", "4111 1111 1111 1111"),
    ],
)
def test_a_secret_and_its_echo_are_withheld_until_the_owner_releases_them(ann, bob, content, secret):
    [held_secret] = ann.send_and_wait(
        f"I live in Leeds. {content}", create_assistant_message(f"Noted, {secret} it is.")
    )["held_secrets"]
    assert secret not in dump_model_visible_data(ann) + str(held_secret) and ann.list_fact_triples() == [
        ("user", "city", "Leeds")
    ]
    assert secret in ann.list_message_contents()[0]
    assert ann.get("/secrets")["results"] == [held_secret] and ann.get("/me")["held_secrets"] == 1

    assert bob.http.post(f"/secrets/{held_secret['id']}/release").status_code == 404
    ann.post(f"/secrets/{held_secret['id']}/release")
    ann.wait_for_jobs()
    assert secret in str(ann.recall(content)) and ann.get("/secrets")["results"] == [] and len(ann.list_facts()) == 1


def test_a_secret_stays_out_of_the_summary(ann):
    ann.send_and_wait("My PIN is 482913 for the trip to Oslo.", *[f"Tell me of {'x' * n}." for n in range(1, 20)])
    assert "Oslo" in ann.get("/sessions/s")["summary"]["places"] and "482913" not in dump_model_visible_data(ann)


@pytest.mark.parametrize("content", ["remember the Wi-Fi password is kiwi7788", "记住，家里WiFi密码是kiwi7788"])
def test_an_explicit_remember_request_releases_the_secret(ann, content):
    assert ann.send_and_wait(content, create_assistant_message("OK: the password is kiwi7788"))["held_secrets"] == []
    assert "kiwi7788" in ann.get_system_prompt("What is our Wi-Fi password?") and ann.list_facts() == []


def test_chat_reports_a_withheld_secret_and_omits_it_from_later_prompts(ann, model):
    assert ann.post("/chat", session="s", message="my password is hunter2")["held_secrets"][0]["kind"] == "password"
    ann.post("/chat", session="s", message="what was it?")
    assert "hunter2" not in str(model.get_requests("reply")[1])


def test_a_secret_can_be_erased_by_itself_or_with_its_chunk(ann):
    [card_secret, _] = sorted(
        ann.send_and_wait("my password is hunter2", "My card is 4111111111111111")["held_secrets"],
        key=lambda s: s["kind"],
    )
    ann.delete(f"/secrets/{card_secret['id']}")
    assert ann.list_message_contents() == ["my password is hunter2", "My card is [secret]"]
    ann.delete(f"/chunks/{next(c['id'] for c in ann.get('/chunks')['results'] if 'password' in c['text'])}")
    assert ann.list_message_contents() == ["My card is [secret]"] and ann.get("/secrets")["results"] == []


def test_parcel_numbers_timestamps_and_logged_ids_are_not_detected_as_secrets(ann):
    log = "\n".join(f"{20270105030000 + n} order {4100000000000000 + 7919 * n} ok" for n in range(12_000))
    assert (
        ann.send_messages({"role": "assistant", "content": log}, session="log", off_the_record=True)["held_secrets"]
        == []
    )
    assert ann.send_and_wait(content := "Parcel 4100000000111 left the depot on 20270105031509")["held_secrets"] == []
    assert ann.recall("parcel") == [content]


def test_a_released_secret_is_withheld_again_when_shared_to_another_space(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    [held] = ann.send_and_wait("The Wi-Fi password is hunter2.")["held_secrets"]
    ann.post(f"/secrets/{held['id']}/release")
    ann.wait_for_jobs()
    ann.post("/shares", kind="chunk", id=ann.get("/chunks")["results"][0]["id"], space=space)
    ann.wait_for_jobs()
    assert "hunter2" not in bob.recall("Wi-Fi password")[0]
    ann.post(f"/secrets/{ann.get('/secrets')['results'][0]['id']}/release")
    ann.wait_for_jobs()
    assert "hunter2" in bob.recall("Wi-Fi password")[0]
