"""The ways in, and what the server sends before the application runs."""

import re
import secrets
from pathlib import Path

from playwright.sync_api import expect
from werkzeug import Response

from tests.login.servers import PASSWORD, serving
from tests.ui.harness import assert_accessible
from tradewind.owner_link import new_link
from tradewind_services.api.web.application import BUILT


def test_the_owners_link_leads_home_and_leaves_no_code_in_the_address(page_for, demo):
    page = page_for(None)
    page.goto(new_link(demo.url, demo.state.owner_link_key))
    expect(page.get_by_role("button", name="Account: owner")).to_be_visible()
    assert page.url == f"{demo.url}/"


def test_a_password_leads_back_to_the_address_and_a_revoked_session_to_the_form(page_for, demo):
    username = f"ada-{secrets.token_hex(3)}"
    demo.directory.user(username, "Viewer", password=PASSWORD)
    page, address = page_for(None, color_scheme="dark"), "/dags?search=a%2Fb"
    page.goto(address)
    assert_accessible(page)
    page.emulate_media(color_scheme="light")
    assert_accessible(page)
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name=f"Account: {username}")).to_be_visible()
    assert page.url == demo.url + address

    demo.directory.revoke_token(page.context.cookies()[0]["value"])
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_no_other_site_can_frame_a_page(admin, demo, faults):
    # Without an icon of its own, the browser would ask for one once the site is gone.
    page = f'<link rel="icon" href="data:,"><iframe src="{demo.url}/dags"></iframe>'
    with serving(Response(page, mimetype="text/html")) as site:
        admin.goto(site)
    assert admin.frames[1].url == "chrome-error://chromewebdata/"
    assert any("frame-ancestors 'none'" in fault for fault in faults)
    faults.clear()


def test_the_page_is_never_cached_and_its_files_always_are(admin):
    page = admin.request.get("/dags/any/runs/a%2Fb.c")
    assert page.headers["cache-control"] == "no-store"
    files = re.findall(r'"(/static/app/[^"]+\.(?:js|css))"', page.text())
    assert files
    for file in files:
        answer = admin.request.get(file)
        assert answer.body() == (BUILT / Path(file).name).read_bytes()
        assert answer.headers["content-encoding"] == "gzip"
        assert "immutable" in answer.headers["cache-control"]
    for absent in ("/static/app/gone-12345678.js", "/static/app/..%2Fapp.py", "/nothing"):
        answer = admin.request.get(absent)
        assert (answer.status, answer.headers["cache-control"]) == (404, "no-store")


def test_the_servers_own_pages_have_the_applications_colours():
    def colours(file):
        return set(re.findall(r"--[\w-]+: #\w+", file.read_text()))

    tokens = Path(__file__).parents[2] / "ui/src/kit/tokens.css"
    assert set() < colours(BUILT.with_name("static") / "pages.css") <= colours(tokens)
