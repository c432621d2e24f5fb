import zipfile
from uuid import uuid4

from playwright.sync_api import expect

from accounts.models import Installation, User
from memory.models import Job
from memory.providers import chat_server
from tests.support.api_client import create_shared_space, dump_decrypted_values
from tests.support.model import ErrorResponse, ScriptedModel

PHONE_OPTIONS = {"viewport": {"width": 375, "height": 720}}


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_link(page, name):
    page.get_by_role("link", name=name).first.click()


def send_chat_message(page, content):
    page.get_by_role("textbox").fill(content)
    page.keyboard.press("Enter")
    expect(page.locator("#thread")).to_have_attribute("aria-busy", "false", timeout=30_000)


def test_a_reply_streams_is_sanitised_and_lists_memories_to_correct_and_forget(open_page, ann, model):
    ann.send_and_wait("I live in Leeds.", "I am allergic to latex.")
    model.scripts["reply"] = "Well, **Leeds**. <script>x()</script> ![a](http://elsewhere.test/a) [b](javascript:x())"
    page = open_page(ann)
    model.unblocked.clear()
    page.get_by_role("textbox").fill("Where do I live? <b>")
    page.keyboard.press("Enter")
    expect(page.locator(".reply")).to_have_text("Well")
    model.unblocked.set()
    expect(page.locator(".reply strong")).to_have_text("Leeds")
    page.get_by_text("memories used").click()
    assert page.locator("#thread :is(script, img, b, [href^=javascript])").count() == 0
    page.get_by_role("listitem").filter(has_text="The user lives in Leeds").get_by_role("link", name="Correct").click()
    page.get_by_label("Value").fill("York")
    page.get_by_label("Pin it").check()
    click_button(page, "Save")
    expect(page.locator(".timeline li")).to_contain_text(["York", "Leeds"])
    assert [fact["pinned"] for fact in ann.list_facts() if fact["object"] == "York"] == [True]
    click_link(page, "History")
    click_link(page, "Where do I live?")
    page.get_by_text("memories used").click()
    page.get_by_role("listitem").filter(has_text="The user is allergic").get_by_role("button", name="Forget").click()
    click_button(page, "Erase for good")
    expect(page.get_by_role("heading", level=1)).to_have_text("Forgotten.")
    assert "latex" not in dump_decrypted_values(ann)
    model.scripts["reply"] = ErrorResponse(500)
    click_link(page, "Chat")
    send_chat_message(page, "Are you there? My password is hunter2.")
    expect(page.get_by_text("held back from memory")).to_be_visible()
    expect(page.locator(".notice.bad")).to_contain_text("Your message was kept")


def test_chat_without_a_model_shows_recall_results_in_chinese_on_a_mobile_viewport(open_page, ann):
    page = open_page(ann, locale="zh-CN", **PHONE_OPTIONS)
    send_chat_message(page, "我对花生过敏")
    ann.wait_for_jobs()
    click_link(page, "新对话")
    send_chat_message(page, "我能吃花生酱吗")
    expect(page.locator(".reply")).to_contain_text("用户对花生过敏")
    send_chat_message(page, "忘掉我对花生过敏的事")
    send_chat_message(page, "是")
    expect(page.locator(".reply").last).to_contain_text("已经忘掉了")
    for path in (
        "/",
        "/facts",
        "/history",
        "/forget",
        "/spaces",
        "/settings",
        "/tokens",
        "/activity",
        "/connect",
        "/imports",
        "/files",
    ):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_an_owner_invites_a_member_who_joins_chats_and_leaves(open_page, person, ann):
    ann.send_and_wait("I am allergic to latex.", "The surprise party is at the boathouse.")
    owner = open_page(ann, "/spaces")
    owner.get_by_label("Name").fill("Home")
    click_button(owner, "Create")
    click_button(owner, "Make a link")
    member, name = open_page(path=(link := owner.locator("#once").input_value())), f"bob{uuid4().hex[:6]}"
    member.get_by_label("Name").fill(name)
    member.get_by_label("Password").fill("plum tree lantern")
    click_button(member, "Create account")
    member.get_by_role("listitem").filter(has_text="Home").get_by_role("link", name="Chat").click()
    send_chat_message(member, "I live in Oslo.")
    space_url = owner.url
    click_link(owner, "About me")
    click_link(owner, "allergic to latex")
    click_button(owner, "Share")
    expect(owner.get_by_role("status")).to_contain_text("Shared")
    click_link(member, "History")
    member.get_by_role("searchbox").fill("latex party")
    expect(member.locator("#found")).to_contain_text(f"{ann.name} is allergic to latex")
    assert "boathouse" not in member.content()

    outsider = open_page(person("eve"), link)
    expect(outsider.get_by_text("has been used")).to_be_visible()
    assert outsider.goto(space_url).status == 404

    member.goto(space_url)
    click_button(member, "Leave the space")
    expect(member.get_by_role("status")).to_contain_text("You have left")
    click_link(member, "History")
    expect(member.get_by_role("link", name="I live in Oslo.")).to_be_visible()
    assert "Oslo" not in dump_decrypted_values(ann)


def test_an_item_can_be_excluded_from_a_forget_preview(open_page, ann):
    ann.send_and_wait("The kayak is red.", "The kayak is in the shed.")
    page = open_page(ann, "/forget")
    page.keyboard.type("kayak")
    page.keyboard.press("Enter")
    page.get_by_label("in the shed").uncheck()
    click_button(page, "Erase for good")
    expect(page.get_by_text("receipt")).to_be_visible()
    assert ann.list_message_contents() == ["The kayak is in the shed."]


def test_settings_tokens_failed_jobs_and_deleting_the_account(open_page, ann):
    Job.objects.create(
        space_id=ann.actor.private_space_id,
        user_id=ann.actor.user_id,
        kind="index",
        queue="index",
        targets=[],
        load=1,
        state="failed",
    )
    page = open_page(ann, "/activity")
    click_button(page, "Try again")
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    click_link(page, "Tokens")
    page.get_by_label("Name").fill("phone")
    page.get_by_label("Access").select_option(label="Read-only")
    click_button(page, "Create")
    assert page.locator("#once").input_value().startswith("ocm_") and ann.get("/tokens")["results"][-1]["read_only"]
    click_link(page, "Account")
    page.get_by_label("New password").fill("plum tree lantern")
    click_button(page, "Set password")
    expect(page.get_by_label("Current password")).to_be_visible()
    page.get_by_label("Pause memory").check()
    page.get_by_label("Language").select_option("zh-hans")
    click_button(page, "Save")
    expect(page.get_by_text("记忆已暂停")).to_be_visible()
    page.get_by_label("输入你的用户名").fill("someone")
    click_button(page, "删除我的账号")
    expect(page.get_by_role("alert").last).to_contain_text("输入你的用户名")
    page.get_by_label("输入你的用户名").fill(ann.name)
    click_button(page, "删除我的账号")
    page.wait_for_url("**/sign-in")
    assert not User.objects.filter(pk=ann.actor.user_id).exists()


def test_a_moderator_reviews_a_report_and_its_author_is_notified(open_page, ann, bob, moderator):
    bob.send_and_wait("The neighbour is a Zorblat.", space=create_shared_space(owner=ann, member=bob))
    reporter = open_page(ann, "/passages")
    click_link(reporter, "Details")
    reporter.get_by_text("Report to the moderators").click()
    reporter.get_by_label("Reason").fill("Unkind")
    click_button(reporter, "Report")
    expect(reporter.get_by_role("status")).to_contain_text("Sent")

    page = open_page(moderator, "/admin/")
    assert page.get_by_role("link", name="Users").count() == 0
    click_link(page, "Review queue")
    page.get_by_role("row").filter(has_text=bob.name).get_by_role("link").click()
    expect(page.get_by_text("Unkind")).to_be_visible()
    assert "Zorblat" not in page.content()
    page.get_by_label("Why do you need").fill("Checking a report")
    click_button(page, "Reveal")
    expect(page.get_by_text("The neighbour is a Zorblat.")).to_be_visible()
    click_button(page, "Quarantine")
    page.get_by_role("row").filter(has_text=bob.name).get_by_role("checkbox").check()
    assert ann.recall("Zorblat") == []
    page.locator("select[name=action]").select_option("erase")
    click_button(page, "Run")
    click_button(page, "Erase for good")
    expect(page.get_by_text("Erased: 1")).to_be_visible()
    assert "Zorblat" not in dump_decrypted_values(bob)
    expect(open_page(bob, "/activity").get_by_text("Checking a report")).to_be_visible()


def test_an_administrator_adds_resets_and_suspends_users(open_page, ann, administrator):
    web_client, page = ann.create_browser_client(), open_page(administrator, "/admin/accounts/user/add/")
    page.get_by_label("Name").fill(f"cat{uuid4().hex[:6]}")
    click_button(page, "Create")
    expect(
        open_page(path=page.locator("td code").inner_text()).get_by_role("button", name="Sign in as cat")
    ).to_be_visible()
    for action in ("reset", "suspend"):
        assert web_client.get("/facts").status_code == 200
        page.goto(f"/admin/accounts/user/?q={ann.name}")
        page.locator(".action-select").check()
        page.locator("select[name=action]").select_option(action)
        with page.expect_navigation():
            click_button(page, "Run")
        if action == "reset":
            assert "resets the password" in web_client.get("/activity").text
    assert web_client.get("/facts").status_code == 302 and ann.get_status_code("GET", "/me") == 401


def test_an_administrator_connects_a_model(open_page, ann, administrator):
    page = open_page(administrator, "/admin/model/")
    with ScriptedModel() as model:
        model.scripts["ready"] = ErrorResponse(401)
        page.get_by_label("Address").fill(model.url)
        page.get_by_label("Model").fill("scripted")
        click_button(page, "Test and save")
        expect(page.get_by_text("answered 401")).to_be_visible()
        model.scripts["ready"] = {"ready": True}
        page.get_by_label("Key").fill("zqxkey")
        click_button(page, "Test and save")
        try:
            expect(page.get_by_text("The model answered.")).to_be_visible()
            assert ann.chat("hi") == "Noted." and model.headers[-1]["Authorization"] == "Bearer zqxkey"
            assert "zqxkey" not in page.content() and b"zqxkey" not in bytes(Installation.objects.get().chat_model)
        finally:
            click_button(page, "Disconnect")
        expect(page.get_by_text("Connected:")).to_be_hidden()
    assert chat_server.get_current_server() is None


def test_importing_attaching_and_exporting(open_page, ann, model):
    page = open_page(ann, "/imports")
    page.get_by_label("File").set_input_files({"name": "a.md", "mimeType": "text/plain", "buffer": b"- Lives in Leeds"})
    click_button(page, "Import")
    expect(page.get_by_text("1 imported, 0 skipped")).to_be_visible()
    with page.expect_download() as download:
        click_link(page, "Download my memory")
    assert b"Lives in Leeds" in zipfile.ZipFile(download.value.path()).read("conversations.jsonl")
    click_button(page, "Undo")
    expect(page.get_by_text("Undone")).to_be_visible()
    click_link(page, "Chat")
    page.get_by_label("Attach a file").set_input_files(
        {"name": "a.txt", "mimeType": "text/plain", "buffer": b"Rent is 900."}
    )
    send_chat_message(page, "What is this?")
    assert "Rent is 900." in model.get_requests("reply")[0]["messages"][0][
        "content"
    ] and "Leeds" not in dump_decrypted_values(ann)
    page.goto("/files")
    click_button(page, "Forget")
    expect(page.get_by_role("status")).to_have_text("Forgotten.")
    assert "Rent" not in dump_decrypted_values(ann)


def test_off_the_record_persists_across_a_reload_until_it_is_unchecked(open_page, ann, model):
    def send_message(text):
        page.get_by_label("Message").fill(text)
        page.get_by_label("Send").click()
        expect(page.locator("#thread")).to_have_attribute("aria-busy", "false")

    model.scripts["reply"] = "Zorblat is lovely."
    page = open_page(ann)
    page.get_by_label("Off the record").check()
    send_message("I live in Zorblat.")
    page.reload()
    expect(page.get_by_label("Off the record")).to_be_checked()
    send_message("I like Zorblat.")
    page.get_by_label("Off the record").uncheck()
    send_message("I like tea.")
    page.reload()
    expect(page.get_by_label("Off the record")).not_to_be_checked()
    ann.wait_for_jobs()
    assert ann.list_fact_triples() == [("user", "likes", "tea")] and "Zorblat" not in str(
        [ann.get("/chunks"), ann.get("/sessions")]
    )
