"""Chromium, signed in to the demo, and what it means for a page to be ready."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

from loadtests.demo.deployment import Demo
from loadtests.errors import LoadTestError
from tradewind_services.api.web.site import SESSION_COOKIE

CHROMIUM = ("chromium", "chromium-browser")
PATIENCE_MS = 60_000

_LAPTOP = {"width": 1440, "height": 900}
_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
# Counts the calls that have no answer yet. A stream has one as soon as it is open.
_COUNT_CALLS = """
window.unansweredCalls = 0;
const fetchOnce = window.fetch;
window.fetch = (...all) => {
  window.unansweredCalls++;
  return fetchOnce(...all).finally(() => window.unansweredCalls--);
};
"""
_UNTIL_CALM = """async (patience) => {
  const giveUpAt = performance.now() + patience;
  for (let calmFrames = 0; calmFrames < 6; ) {
    await new Promise(requestAnimationFrame);
    const isEmpty = !document.querySelector("main")?.textContent;
    const isBusy = window.unansweredCalls || document.querySelector("[aria-busy=true]");
    calmFrames = isEmpty || isBusy ? 0 : calmFrames + 1;
    if (performance.now() > giveUpAt) throw new Error("The page is still empty or busy.");
  }
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    """It can reach only this machine."""
    if (path := next(filter(None, map(shutil.which, CHROMIUM)), None)) is None:
        raise LoadTestError("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


def blank_page(browser: Browser, url: str, **options: Any) -> Page:
    """In a browser profile of its own. `options` are those of Playwright's `new_context`."""
    usual: dict[str, Any] = {"viewport": _LAPTOP, "timezone_id": "UTC", "locale": "en-US"}
    context = browser.new_context(base_url=url, **usual | options)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


def new_page(browser: Browser, demo: Demo, username: str | None, **options: Any) -> Page:
    page = blank_page(browser, demo.url, **options)
    context = page.context
    context.add_init_script(f"{{{_COUNT_CALLS}}}")
    if username:
        cookie = demo.session(username)
        context.add_cookies([{"name": SESSION_COOKIE, "value": cookie, "url": demo.url}])
    return page


def settle(page: Page) -> None:
    """Wait until its `main` has content, no call is unanswered and nothing is `aria-busy`."""
    page.evaluate(_UNTIL_CALM, PATIENCE_MS)
