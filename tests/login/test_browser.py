"""Chromium, a standalone, and an OpenID Connect provider that others wrote."""

import json
import re
import subprocess
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug import Response

from tests.directory.helper import Directory
from tests.e2e.deployment import HEADER, Deployment
from tests.login.servers import PASSWORD, is_listening, serving
from tests.needs import program, require
from tests.standalone.running import eventually
from tradewind.v1.bundle_service_pb2 import Bundle
from tradewind_services.standalone.processes import Reservation
from tradewind_services.store.bundles import put_bundle

MOCK = Path(__file__).parents[2] / ".tools/oidc/bin/oidc-provider-mock"
TEAMS = {"ann": "sales", "bob": "research"}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def provider():
    require(MOCK.exists(), "oidc-provider-mock is missing; scripts/test installs it.")
    reserved = Reservation()
    command = [MOCK, f"--port={reserved.port}", "--require-nonce=true"]
    for name, team in TEAMS.items():
        claims = {"sub": f"id-{name}", "preferred_username": name, "groups": [team]}
        command.append(f"--user-claims={json.dumps(claims)}")
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: is_listening(process, reserved.port))
            # Another site than 127.0.0.1, as a real provider is.
            yield f"http://localhost:{reserved.port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("browser")
    (folder / "tradewind.toml").write_text(f"""
        session_refresh_seconds = 1
        [login.sso]
        type = "oidc"
        label = "Example SSO"
        issuer = "{provider}"
        client_id = "tradewind"
    """)
    with Deployment(folder) as deployment:
        deployment.start(env={"TRADEWIND_LOGIN__SSO__CLIENT_SECRET": "a client secret"})
        deployment.directory = directory = Directory(deployment.state()["database_url"])
        for team in TEAMS.values():
            (dags := folder / team).mkdir()
            body = "".join(f"{kind} = make('{team}_{kind}')\n" for kind in ("load", "report"))
            (dags / "dags.py").write_text(HEADER + body)
            directory.team(team)
            directory.grant(f"group:sso/{team}", "User", team)
            bundle = Bundle(name=team, team=team, folder=str(dags), airflow_version=2)
            directory.database.call(put_bundle, bundle)
        deployment.wait_for_dags("sales_report", "research_report")
        yield deployment


@pytest.fixture(scope="module")
def chromium():
    # The provider's pages link to a style sheet on the internet.
    only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[only_here, "--no-proxy-server"]
        )


@pytest.fixture
def visit(chromium, deployment):
    """Opens a page in a browser that nobody has used."""
    contexts, violations = [], []

    def visit(path="/"):
        contexts.append(chromium.new_context(base_url=deployment.state()["http_url"]))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda line: "Content Security" in line.text and violations.append(line))
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert violations == []


def sign_in(page, name):
    page.get_by_role("link", name="Continue with Example SSO").click()
    page.get_by_role("button", name=f"id-{name}").click()
    return page


def account(page, name):
    return page.get_by_role("button", name=f"Account: {name}")


def test_two_people_of_two_teams_each_see_only_their_own_dags(visit, provider):
    pages = {name: sign_in(visit("/dags"), name) for name in TEAMS}
    for name, team in TEAMS.items():
        expect(account(pages[name], name)).to_be_visible()
        expect(pages[name].get_by_role("link", name=re.compile("_(load|report)$"))).to_have_text(
            [f"{team}_load", f"{team}_report"]
        )
        assert "tradewind" not in pages[name].evaluate("document.cookie")

    account(pages["ann"], "ann").click()
    pages["ann"].get_by_role("menuitem", name="Sign out").click()
    expect(pages["ann"].get_by_role("heading", name="Sign in")).to_be_visible()

    httpx2.post(f"{provider}/users/id-bob/revoke-tokens", trust_env=False).raise_for_status()
    # The page finds out by itself, when its watch is ended.
    pages["bob"].wait_for_url("**/login?next=%2Fdags")


def test_the_terminal_is_let_in_through_the_provider(visit, deployment):
    with deployment.spawn("login") as login:
        try:
            page = sign_in(visit(login.stderr.readline().split()[-1]), "ann")
            page.get_by_label("Code").fill(login.stderr.readline().split()[-1])
            page.get_by_role("button", name="Continue").click()
            page.get_by_role("button", name="Yes, I ran tradewind login").click()
            assert login.wait(60) == 0
        finally:
            login.kill()
    listed = [dag["dag_id"] for dag in deployment.json("dags", "list")]
    assert listed == ["sales_load", "sales_report"]


def test_rule_9_a_page_of_another_site_can_neither_post_nor_frame(visit, deployment):
    deployment.directory.user("<b>cy</b>", "Viewer", password=PASSWORD)
    page, url = visit(), deployment.state()["http_url"]
    page.get_by_label("Username").fill("<b>cy</b>")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(account(page, "<b>cy</b>")).to_have_text("<b>cy</b>")

    html = f'<iframe src="{url}/"></iframe><form method="post" action="{url}/logout"><button>Go'
    # On another port of the same host, to which SameSite makes no difference.
    with serving(Response(html, mimetype="text/html")) as outside:
        other = page.context.new_page()
        other.goto(outside)
        assert [frame.url for frame in other.frames[1:]] == ["chrome-error://chromewebdata/"]
        other.get_by_role("button").click()
        expect(other.get_by_role("heading")).to_have_text("Forbidden")
    page.reload()
    expect(account(page, "<b>cy</b>")).to_be_visible()
