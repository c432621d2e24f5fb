import io
import re
from datetime import timedelta

import httpx
from django.core.management import call_command
from django.utils.timezone import now
from playwright.sync_api import expect

from accounts import authentication
from accounts.models import User
from tests.support.installation import Installation

PASSWORD = "plum tree lantern"


def test_the_first_run_link_creates_one_administrator(open_page, tmp_path):
    with Installation(tmp_path) as installation:
        installation.start_all_services()
        [link] = re.findall(r"http\S+/welcome/\S+", installation.log.read_text())
        assert httpx.get(link + "x").status_code == 404
        page = open_page(path=link, address=installation.address, timezone_id="Asia/Shanghai")
        page.get_by_label("Name").fill("ann")
        page.get_by_label("Password").fill("password")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("too common")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Settings").click()
        expect(page.get_by_label("Time zone")).to_have_value("Asia/Shanghai")
        page.get_by_role("link", name="Admin").click()
        expect(page.get_by_role("link", name="Review queue")).to_be_visible()
        assert httpx.get(link).status_code == 404
        check_result = installation.run_command(
            "check", "--deploy", "--fail-level=WARNING", OPENCLAW_PUBLIC_URL="https://memory.test"
        )
        assert check_result.returncode == 0, check_result.stderr


def test_a_sign_in_link_is_single_use_and_the_api_reference_sends_requests(open_page, site, ann):
    call_command("signin", ann.name, stdout=(stdout := io.StringIO()))
    page = open_page(path=(link := stdout.getvalue().split()[-1]))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="API reference").click()
    page.locator("#operations-tokens-add_token").click()
    page.get_by_role("button", name="Try it out").click()
    page.locator("textarea").fill("{}")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("ocm_")
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    assert httpx.get(link).status_code == 404
    for path in ("/api/v1/tokens", "/tokens"):
        assert httpx.post(site + path, json={}, cookies=cookies).status_code == 403


def test_wrong_passwords_lock_an_account_temporarily(ann, configure):
    configure(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"])
    authentication.set_password(User.objects.get(username=ann.name), PASSWORD)
    for failure_count in (authentication.MAX_ATTEMPTS - 1, authentication.MAX_ATTEMPTS):
        assert not any(authentication.authenticate_password(ann.name, "guess") for _ in range(failure_count))
        assert bool(authentication.authenticate_password(ann.name.upper(), PASSWORD)) == (
            failure_count < authentication.MAX_ATTEMPTS
        )
    User.objects.filter(username=ann.name).update(attempted_at=now() - timedelta(minutes=16))
    assert authentication.authenticate_password(ann.name, PASSWORD)


def test_sign_in_redirects_only_to_local_urls(site, ann):
    authentication.set_password(User.objects.get(username=ann.name), PASSWORD)
    for next_url, expected in {"/facts": "/facts", "//elsewhere.test": "/", "https://elsewhere.test": "/"}.items():
        with httpx.Client(base_url=site) as client:
            client.get("/sign-in")
            form = {"username": ann.name, "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
            assert client.post("/sign-in", params={"next": next_url}, data=form).headers["Location"] == expected


def test_the_schema_is_valid_and_served(site):
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=io.StringIO())
    assert "/api/v1/recall" in httpx.get(f"{site}/api/schema").json()["paths"]
