import os
import shutil

import pytest
from django.db import connection
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed.")
    # Playwright runs an event loop in this thread, so Django would reject ORM calls as async-unsafe.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        # Django keeps a separate connection for Playwright's event loop, which would never return to the pool.
        connection.close()


@pytest.fixture
def open_page(browser, site):
    """Yields a function that opens `path` signed in as `person`, or anonymously if `person` is None.

    A request outside `address`, a script error or a Content Security Policy violation fails the test.
    """
    contexts, violations = [], []

    def _open_page(person=None, path="/", address=site, **options):
        contexts.append(context := browser.new_context(base_url=address, **options))
        if person:
            context.add_cookies(
                [{"name": n, "value": v, "url": address} for n, v in person.create_browser_client().cookies.items()]
            )
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("request", lambda request: request.url.startswith((address, "data:")) or violations.append(request.url))
        page.on("pageerror", lambda error: violations.append(error))
        page.on(
            "console",
            lambda console_message: (
                "Security Policy" in console_message.text and violations.append(console_message.text)
            ),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        return page

    yield _open_page
    for context in contexts:
        context.close()
    assert violations == []
