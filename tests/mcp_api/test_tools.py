import asyncio
from contextlib import asynccontextmanager

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.api_client import dump_decrypted_values
from tests.support.app import ChatApp


@asynccontextmanager
async def connect_client(person, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {person.token}"}, timeout=60) as http,
        Client(streamable_http_client(f"{person.address}/mcp", http_client=http), **options) as client,
    ):
        yield client


def call_tool(person, tool, **arguments):
    async def send_request():
        async with connect_client(person) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(send_request())
    return result.content[0].text if result.is_error else result.structured_content


def test_rest_chat_and_mcp_produce_the_same_memories(person, model):
    rest_user, chat_user, mcp_user = people = person(), person(), person()
    app = ChatApp(chat_user)
    for content in ("I live in Leeds.", "我对花生过敏", "The kayak is in the shed.", "I moved to York."):
        rest_user.send_messages(content)
        app.send_and_wait(content)
        call_tool(mcp_user, "remember", text=content)
    rest_user.forget("kayak")
    app.send_and_wait("Delete what I said about the kayak from your memory")
    app.send_and_wait("yes")
    preview = call_tool(mcp_user, "forget", query="kayak")
    assert preview["erased"] is None and "kayak" in dump_decrypted_values(mcp_user)
    assert call_tool(mcp_user, "forget", preview_id=preview["preview_id"])["erased"]["messages"] == 1
    for user in people:
        user.wait_for_jobs()
        assert user.list_fact_triples() == [("user", "allergy", "花生"), ("user", "city", "York")]
        assert sorted(user.recall("Where do I live?")) == ["I live in Leeds.", "I moved to York.", "我对花生过敏"]
    assert call_tool(mcp_user, "list_facts")["results"] == mcp_user.list_facts()
    assert [hit["text"] for hit in call_tool(mcp_user, "recall", query="York")["results"]] == mcp_user.recall(
        "York", kinds=["fact", "chunk"]
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_concurrent_callers_each_get_their_own_profile(mode, ann, bob):
    ann.send_and_wait("I live in Leeds.")
    bob.send_and_wait("I am allergic to latex.", "I live in Oslo.")

    async def read_profile(person):
        async with connect_client(person, mode=mode) as client:
            tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
            assert tools["forget"].destructive_hint and tools["recall"].read_only_hint
            return (await client.read_resource("memory://profile")).contents[0].text

    async def read_profiles():
        return await asyncio.gather(*map(read_profile, [ann, bob] * 4))

    assert (
        asyncio.run(read_profiles())
        == ["- The user lives in Leeds.", "- The user is allergic to latex.\n- The user lives in Oslo."] * 4
    )


def test_mcp_requires_a_token_and_enforces_read_only(site, ann):
    assert "read-only" in call_tool(ann.create_token_client(read_only=True), "remember", text="I live in Leeds.")
    response = httpx.post(f"{site}/mcp", json={})
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
