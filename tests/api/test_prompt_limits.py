"""Priority of prompt content, and the notices returned when content exceeds the token budget."""

import pytest

TIP_TEMPLATE = "For a sore throat, remedy number {} is to gargle warm salt water and then rest the voice for a while. "
CONTRACT_TEXT = "\n\n".join(
    f"Section {n}.\n" + f"The clause about topic{n} binds <both> parties. " * 12 for n in range(60)
)


def test_health_facts_precede_pinned_facts_and_omitted_facts_are_counted(ann):
    ann.send_and_wait("I am allergic to penicillin.")
    for n in range(40):
        ann.post(
            "/facts", subject="user", predicate="note", object=f"tip {n}", text=TIP_TEMPLATE.format(n) * 3, pinned=True
        )
    prompt = ann.get_system_prompt("What should I take for a sore throat?")
    assert "penicillin" in prompt.partition("Facts:\n")[2].splitlines()[0]
    assert f"{40 - prompt.count('] For a sore')} more pinned or relevant facts did not fit" in prompt


def test_the_block_counts_health_facts_that_do_not_fit(ann, configure):
    configure(MODEL_WINDOW=4096)
    for n in range(12):
        ann.post("/facts", subject="user", predicate="condition", object=f"kind {n}", text=TIP_TEMPLATE.format(n) * 3)
    prompt = ann.get_system_prompt("Hello")
    assert f"{12 - prompt.count('] For a sore')} more health facts did not fit" in prompt


@pytest.mark.parametrize("form", [{"session": "s"}, {}], ids=["uploaded to the session", "uploaded elsewhere"])
def test_an_attachment_is_included_in_full_or_a_truncation_notice_is_returned(form, ann, model, configure):
    file = ann.upload("/attachments", "contract.txt", CONTRACT_TEXT + "</file>", caption="summarise this", **form)
    for turn in ({"message": "summarise this", "attachments": [file["id"]]}, {"message": "translate it"}):
        assert ann.post("/chat", session="s", **turn)["notices"] == []
        prompt = model.get_requests("reply")[-1]["messages"][0]["content"]
        assert prompt.split("<file>")[1].split() == f"{CONTRACT_TEXT}&lt;/file> </file>".split()
    configure(MODEL_WINDOW=4096)
    [notice] = ann.post("/chat", session="s", message="And in French?")["notices"]
    assert "contract.txt" in notice and "Only part of it is shown" in str(model.get_requests("reply")[-1])
    assert ann.get_context("Once more", session="s")["tokens"] < 4096 * 13 // 16
    assert (
        "Only part of the file" in ann.create_browser_client().post("/", data={"session": "s", "message": "Again"}).text
    )


def test_a_truncated_message_returns_a_notice(ann, configure):
    configure(MODEL_WINDOW=4096)
    assert "too long" in ann.get_context(CONTRACT_TEXT)["notices"][0]
