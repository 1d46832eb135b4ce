"""Pictures of the demo's pages."""

import base64
import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import product
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import Browser, Page

from loadtests.demo.browser import new_page, settle
from loadtests.demo.deployment import Demo
from tradewind.cli.output import notice

_PHONE_WIDTH = 600
_SHEET_WIDTH = 2000
_SHEET_STYLE = """
body { margin: 8px; background: #888; display: flex; flex-wrap: wrap; gap: 8px }
figure { margin: 0; font: 12px sans-serif }
figcaption { width: 0; min-width: 100%; overflow: hidden; white-space: nowrap }
"""


def with_latest_run(demo: Demo, address: str) -> str:
    """`/dags/D/runs/latest` stands for the DAG's latest run."""
    if found := re.match(r"/dags/([^/]+)/runs/(latest)\b", address):
        return address.replace("/latest", "/" + quote(demo.latest_run(found[1]).run_id, ""), 1)
    return address


def take(
    browser: Browser,
    demo: Demo,
    username: str,
    addresses: Sequence[str],
    themes: Sequence[str],
    widths: Sequence[int],
    clicks: Sequence[str],
) -> Iterator[tuple[str, int, bytes]]:
    """Each picture, with its name and width. Errors in the page are printed."""
    page = new_page(browser, demo, username, reduced_motion="reduce")
    page.on("pageerror", lambda error: notice(f"{page.url}: {error}"))
    page.on("console", lambda line: notice(line.text) if line.type == "error" else None)
    for address, width, theme in product(addresses, widths, themes):
        page.set_viewport_size({"width": width, "height": 844 if width < _PHONE_WIDTH else 900})
        page.emulate_media(color_scheme="dark" if theme == "dark" else "light")
        _show(page, with_latest_run(demo, address), clicks)
        name = re.sub(r"\W+", "-", address).strip("-")[:100] or "home"
        yield f"{name}-{theme}-{width}", width, page.screenshot()


def _show(page: Page, address: str, clicks: Sequence[str]) -> None:
    page.goto(address)
    settle(page)
    for selector in clicks:
        page.locator(selector).first.click()
        settle(page)


def tile(browser: Browser, pictures: Sequence[tuple[str, int, bytes]], file: Path) -> None:
    figures = "".join(
        f"<figure><figcaption>{escape(name)}</figcaption><img width={width * 0.68:.0f} "
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}"></figure>'
        for name, width, png in pictures
    )
    page = browser.new_page(viewport={"width": _SHEET_WIDTH, "height": 100})
    page.set_content(f"<style>{_SHEET_STYLE}</style>{figures}")
    page.screenshot(path=file, full_page=True)
