import io
import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.transfer import json_items
from memory.transfer.formats import UploadParser
from memory.transfer.records import Conversation, SkippedRecord
from tests.support.files import create_chatgpt_conversation, create_zip

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                "mapping current_node message parent author role content parts "
                "chat_messages sender memory messages at id text user_id".split()
            ),
            inner,
            max_size=5,
        )
    ),
    max_leaves=20,
)


def parse_upload(content, name="upload"):
    data = (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    records = list(UploadParser("ann", ZoneInfo("Asia/Shanghai")).parse_records(name, lambda: io.BytesIO(data)))
    messages = [message for record in records if isinstance(record, Conversation) for message in record.messages]
    return messages, [record.error for record in records if isinstance(record, SkippedRecord) and record.error]


def parse_message_contents(content, name="upload"):
    messages, errors = parse_upload(content, name)
    assert errors == []
    return [message.content for message in messages]


def test_chatgpt_import_yields_visible_messages_of_the_current_branch():
    conversation = create_chatgpt_conversation(
        "a", "One", "Two\ue200cite\ue202turn0\ue201", "x", "x", "x", "x", "Three \ud83d"
    )
    nodes = [conversation["mapping"][f"a{n}"]["message"] for n in range(7)]
    conversation["mapping"]["other"] = {"parent": "a0", "message": nodes[0] | {"create_time": 1}}
    nodes[2]["metadata"], nodes[3]["recipient"] = {"is_visually_hidden_from_conversation": True}, "browser"
    nodes[4]["content"] = {
        "content_type": "multimodal_text",
        "parts": [{"content_type": "image_asset_pointer"}, {"content_type": "audio_transcription", "text": "Spoken"}],
    }
    nodes[5]["content"], nodes[4]["create_time"], nodes[1]["create_time"] = {"content_type": "thoughts"}, None, 5
    assert (
        parse_message_contents([conversation])
        == parse_message_contents([conversation | {"current_node": None}])
        == ["One", "Two", "Spoken", "Three ?"]
    )
    assert (times := [message.at for message in parse_upload([conversation])[0]]) == sorted(times)


def test_claude_import_yields_text_blocks_and_memories():
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Hello"}]
    messages = [{"sender": "human", "text": "Hi"}, {"sender": "assistant", "text": "Hmm Hello", "content": blocks}]
    entries = {"conversations.json": [{"uuid": "1", "chat_messages": messages}], "users.json": [{"uuid": "2"}]}
    assert parse_message_contents(
        create_zip(entries | {"memories.json": [{"conversations_memory": "Keeps bees."}]})
    ) == [
        "Hi",
        "Hello",
        "Keeps bees.",
    ]


def test_notes_yield_facts_only_when_they_describe_the_user():
    memories = [
        {"id": n, "memory": text, "user_id": "u"} for n, text in enumerate(["Is allergic to latex", "用户住在苏州"])
    ]
    notes = "# Memory\n\n## Me\n- My name is Claw.\n- User lives in Leeds.\n"
    for content, expected_objects in (({"results": memories}, ["latex", "苏州"]), (notes, ["Leeds"])):
        assert [
            statement.claim.object for message in parse_upload(content)[0] for statement in message.statements
        ] == expected_objects
    assert parse_upload(notes, "2026-03-01.md")[0][1].at.isoformat() == "2026-03-01T00:00:00+08:00"
    assert "several user_ids" in parse_upload({"results": [*memories, {"memory": "x", "user_id": "v"}]})[1][0]
    assert parse_message_contents({"results": [*memories, {"memory": "Mine", "user_id": "Ann"}]}) == ["Mine"]
    assert len(parse_message_contents({"results": [*memories, {"memory": "Also", "user_id": "U "}]})) == 3
    assert parse_message_contents("-\xa0Tea\n-\xa0Cake", "MEMORY.md") == ["Tea", "Cake"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("name", ["a.JSONL", "MEMORY.MD", "conversations.json"])
def test_parsing_is_independent_of_encoding_line_endings_and_archiving(name, encoding):
    contents = ["我对花生过敏", "The kayak is red."]
    text = {
        "a.JSONL": "\n\n".join(
            json.dumps({"Role": "User", "content": content}, ensure_ascii=False) for content in contents
        ),
        "MEMORY.MD": "# 记忆\n" + "".join(f"- {content}\n" for content in contents),
        "conversations.json": json.dumps([create_chatgpt_conversation("a", *contents)], ensure_ascii=False, indent=1),
    }[name]
    data = text.replace("\n", "\r\n").encode(encoding)
    macos_archive = create_zip({"Export/": "", f"Export/{name}": data, f"__MACOSX/Export/._{name}": b"\0\5\x16\7"})
    assert (
        parse_message_contents(data, name)
        == parse_message_contents(macos_archive)
        == parse_message_contents(create_zip({"inner.zip": macos_archive}))
        == contents
    )


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff", "not recognised"),
        ('{"name": "package"}', "not recognised"),
        ('{"role": "user", "content": "x", "at": "01/02/2024"}', "line 1: Its time"),
        (
            json.dumps([create_chatgpt_conversation("a", "One"), create_chatgpt_conversation("b", "Two")])[:-40],
            "Item 2 is truncated",
        ),
        (create_zip({"a.md": "- x" * 99})[:-30], "truncated"),
        ("[" * 10**6, "nested"),
        (create_zip({"a.json": b" " * 10**8}), "times its size"),
        (create_zip({"a.zip": create_zip({"b.zip": create_zip({"c.md": "- x"})})}), "nested"),
    ],
    ids=lambda value: value if len(value) < 20 and isinstance(value, str) else "",
)
def test_an_unreadable_file_reports_the_cause(content, expected_error):
    assert expected_error in parse_upload(content)[1][0]


@given(st.lists(JSON_VALUES, max_size=4))
def test_any_json_is_parsed_or_reported_as_an_error(items):
    messages, errors = parse_upload(items)
    assert all(message.content for message in messages) and all(errors)


@given(st.lists(st.dictionaries(st.text(), JSON_VALUES, max_size=3), max_size=5), st.integers(2, 30))
def test_a_json_array_is_parsed_with_any_buffer_size(items, buffer_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_items, "_READ_SIZE", buffer_size)
        assert [item.value for item in json_items.parse_json_values(io.StringIO(json.dumps(items, indent=1)))] == items
