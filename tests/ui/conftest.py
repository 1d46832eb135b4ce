"""One demo and one Chromium for all of this folder. A test that changes things adds its own DAG.

With DEMO_FOLDER set, the tests use the demo that `python -m loadtests.demo serve` runs there.
"""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from loadtests.demo.browser import CHROMIUM, PATIENCE_MS, chromium, new_page
from loadtests.demo.deployment import run_demo
from tests.needs import program, require
from tests.ui.harness import Site, note_faults
from tradewind_services.api.web.application import BUILT

expect.set_options(timeout=PATIENCE_MS)


# Not "session": Playwright keeps an event loop running, beside which no other test could start one.
@pytest.fixture(scope="package")
def browser():
    program(*CHROMIUM)
    require((BUILT / "index.html").exists(), "The UI is not built; scripts/build_ui does that.")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def demo(tmp_path_factory, browser):
    with ExitStack() as stack:
        if not (folder := os.environ.get("DEMO_FOLDER")):
            folder = tmp_path_factory.mktemp("demo")
            stack.enter_context(run_demo(folder))
        yield stack.enter_context(closing(Site(Path(folder))))


@pytest.fixture
def faults():
    """A test fails if any is left here. One that expects a fault takes it out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page_for(browser, demo, faults):
    """Gives a blank page of a user, or of nobody, in a browser that has not been used."""
    pages = []

    def page_for(username, **options):
        pages.append(new_page(browser, demo, username, **{"reduced_motion": "reduce"} | options))
        note_faults(pages[-1].context, demo.url, faults)
        return pages[-1]

    yield page_for
    for page in pages:
        page.context.close()


@pytest.fixture
def admin(page_for):
    return page_for("admin")


@pytest.fixture
def viewer(page_for):
    return page_for("viewer")
