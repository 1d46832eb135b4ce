"""Passwords, a proxy's header, service accounts, the terminal, and what protects every page."""

import asyncio
import json
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count
from types import SimpleNamespace

import httpx2
import pytest
from argon2 import PasswordHasher
from authlib.integrations.httpx_client import OAuth2Client
from sqlalchemy import func, update
from starlette.responses import PlainTextResponse

from tests.login.servers import PASSWORD, problem, running
from tests.standalone.running import eventually
from tradewind.logins import DEVICE_GRANT
from tradewind.settings import Settings
from tradewind_services.api.login.logins import Logins
from tradewind_services.api.web.site import Accepts, Site
from tradewind_services.common.guard import Guard
from tradewind_services.store import tables
from tradewind_services.store.audit import AuditLog
from tradewind_services.store.directory import passwords, users
from tradewind_services.store.directory.callers import Callers
from tradewind_services.store.tokens import delete_token

PROXY = "127.0.0.2"
_numbers = count(1)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    settings = f"""
        trusted_proxies = ["{PROXY}"]
        [login.gateway]
        type = "proxy"
        user_header = "REMOTE_USER"
        groups_header = "Remote-Groups"
    """
    with running(tmp_path_factory.mktemp("pages"), settings, 2) as servers:
        servers.directory.grant("group:gateway/staff", "Viewer", "default")
        yield servers


@pytest.fixture(scope="module")
def password_hash():
    return passwords.hash_password(PASSWORD)


@pytest.fixture
def user(servers, password_hash):
    name = f"user{next(_numbers)}"
    servers.directory.do(users.create, name, password_hash=password_hash)
    servers.directory.grant(f"user:{name}", "Viewer", "default")
    return name


@pytest.fixture
def browser(servers, user):
    browser = servers.api.browser()
    assert browser.sign_in(user).status_code == 303
    return browser


def expire(servers, table, **wanted):
    past = update(table).filter_by(**wanted).values(expires_at=func.now() - timedelta(seconds=1))
    servers.directory.database.call(lambda connection: connection.execute(past))


def is_refused_everywhere(servers, token):
    return all(api.grpc_code(token) == "UNAUTHENTICATED" for api in servers.apis)


def test_rule_6_sessions_rotate_at_login_and_end_on_the_server(servers, browser, user):
    first = browser.token
    cookie = browser.sign_in(f" {user.upper()} ").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    second = browser.token
    assert servers.api.grpc_code(first) == "UNAUTHENTICATED"
    assert [api.grpc_code(second) for api in servers.apis] == ["OK", "OK"]

    browser.post("/logout")
    assert (browser.token, servers.api.grpc_code(second)) == (None, "UNAUTHENTICATED")
    eventually(lambda: is_refused_everywhere(servers, second), 20)


def test_an_expired_session_is_sent_to_sign_in_and_back(servers, browser, user):
    expire(servers, tables.tokens, username=user)
    answer = browser.get("/device")
    assert answer.headers["location"] == "/login?next=%2Fdevice"
    assert 'name="next" value="/device"' in browser.get(answer.headers["location"]).text


def test_a_wrong_password_and_an_unknown_user_answer_alike(servers, user):
    browser, misplaced = servers.api.browser("127.0.1.1"), "a-password-in-the-wrong-field"
    answers = [browser.sign_in(name, "planted-wrong-password") for name in (user, misplaced)]
    assert [answer.status_code for answer in answers] == [401, 401]
    assert answers[0].text.replace(user, "") == answers[1].text.replace(misplaced, "")
    assert {browser.sign_in(*pair).status_code for pair in [(user, ""), ("a\0b", "x")]} == {401}

    eventually(lambda: servers.rows(tables.audit_events, actor=user, address="127.0.1.1"))
    stored = servers.all_that_is_stored()
    assert [s for s in (misplaced, "planted-wrong-password", PASSWORD) if s in stored] == []


def test_guesses_are_limited_across_servers_and_shut_only_the_guesser_out(servers, user):
    def guess(number):
        spelling = user.upper() if number % 3 else f" {user}"
        return servers.apis[number % 2].browser("127.0.1.2").sign_in(spelling, "x").status_code

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(guess, range(12))) == [401] * 5 + [429] * 7
    guesser = servers.api.browser("127.0.1.2")
    assert 0 < int(guesser.sign_in(user).headers["retry-after"]) <= 300
    # It cannot say that it is someone else.
    assert guesser.post(
        "/login",
        data={"username": user, "password": PASSWORD},
        headers={"X-Forwarded-For": "192.0.2.1"},
    ).is_client_error
    assert servers.api.browser("127.0.1.3").sign_in(user).status_code == 303
    expire(servers, tables.login_counts)
    assert guesser.sign_in(user).status_code == 303


def test_many_guessers_do_not_shut_a_user_out_of_their_usual_place(servers, browser, user):
    # Only the count matters here, so the hash is a cheap one.
    cheap = PasswordHasher(1, 8, 1).hash(PASSWORD)
    servers.directory.do(users.reset_password, user, cheap)
    proxy = servers.api.browser(PROXY)

    def try_from(number, password):
        proxy.headers["X-Forwarded-For"] = f"192.0.2.{number}"
        return proxy.sign_in(user, password).status_code

    assert [try_from(number, "x") for number in range(26)] == [401] * 25 + [429]
    assert try_from(99, PASSWORD) == 429
    assert browser.sign_in(user).status_code == 303
    assert not passwords.needs_rehash(servers.user(user).password_hash)


def test_basic_auth_is_checked_once_and_ends_with_the_password(servers, user):
    """On a route of its own, since none of the pages accepts it."""
    database, settings = servers.directory.database, Settings()
    backend = SimpleNamespace(
        database=database, audit=AuditLog(database), callers=Callers(database)
    )
    logins = Logins(settings, backend)
    site = Site(settings, backend, Guard(logins.authenticate), logins)

    async def answer(_, call):
        return PlainTextResponse(call.caller.name)

    async def scenario():
        route = site.route("GET /device", answer, accepts=Accepts.BASIC_AUTH_TOO)
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(route)) as client:

            async def ask(password):
                return (await client.get("http://api/device", auth=(user, password))).text

            assert await asyncio.gather(*(ask(PASSWORD) for _ in range(20))) == [user] * 20
            assert len(servers.rows(tables.tokens, username=user)) == 1
            assert await ask("wrong") != user
            servers.directory.do(users.reset_password, user, passwords.hash_password("x" * 12))
            backend.callers.forget()
            assert await ask(PASSWORD) != user
        await backend.audit.flush()

    asyncio.run(scenario())


def test_only_a_trusted_proxy_may_say_who_someone_is(servers):
    headers = {"REMOTE_USER": "Zoë".encode(), "Remote-Groups": "staff, other"}
    direct, proxy = servers.api.browser(), servers.api.browser(PROXY)
    assert direct.name(headers=headers | {"X-Forwarded-For": PROXY}) is None
    assert proxy.name(headers={"Remote-User": "mallory", "Remote-Groups": "staff"}) is None
    assert proxy.name(headers=headers) == "zoë"
    assert servers.user("zoë").groups == ["other", "staff"]
    assert proxy.get("/", headers={"REMOTE_USER": "unmapped"}).status_code == 403
    assert proxy.get("/", headers=[*headers.items(), ("REMOTE_USER", "x")]).status_code == 400


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_client_credentials_give_a_token_that_ends_with_its_secret(servers, method):
    account = method.replace("_", "-")
    servers.directory.account(account, "Viewer", "default")
    secret = servers.directory.token(account)
    with OAuth2Client(account, secret.secret, method, trust_env=False) as client:
        got = client.fetch_token(f"{servers.api.url}/oauth/token", grant_type="client_credentials")
    assert 3000 < got["expires_in"] <= 3600
    assert servers.api.grpc_code(got["access_token"]) == "OK"

    def error(name, given, grant="client_credentials"):
        form = {"grant_type": grant}
        answer = servers.api.browser().post("/oauth/token", data=form, auth=(name, given))
        return answer.status_code, answer.json()["error"]

    assert error("another", secret.secret) == (401, "invalid_client")
    assert error(account, got["access_token"]) == (401, "invalid_client")
    assert error(account, secret.secret, "password") == (400, "unsupported_grant_type")
    servers.directory.database.call(delete_token, secret.token_id)
    assert error(account, secret.secret) == (401, "invalid_client")
    assert servers.apis[1].grpc_code(got["access_token"]) == "UNAUTHENTICATED"


def test_the_terminal_signs_in_works_and_signs_out(servers, browser, user):
    commands, other = servers.commands, servers.apis[1]
    with commands.spawn("login", other.url.removeprefix("http://")) as login:
        try:
            assert f"{other.url}/device" in login.stderr.readline()
            code = login.stderr.readline().split()[-1]
            assert code in browser.post("/device", data={"code": f" {code.lower()}"}).text
            browser.post("/device/answer", data={"code": code, "answer": "approve"})
            assert login.wait(60) == 0
        finally:
            login.kill()
    stored = commands.home / "logins.json"
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    token = json.loads(stored.read_text())[0]["token"]

    me = commands.json("whoami")
    assert (me["name"], me["server"], me["teams"]) == (user, f"http://{other.address}", ["default"])
    elsewhere = {"TRADEWIND_API_ADDRESS": servers.api.address}
    assert "needs a token" in commands.run("dags", "list", env=elsewhere, status=1).stderr
    commands.run("logout")
    assert is_refused_everywhere(servers, token)
    assert token not in stored.read_text() + servers.all_that_is_stored()
    assert browser.name() == user


class Terminal:
    def __init__(self, servers, name="laptop"):
        self._http = servers.apis[1].browser("127.0.1.9")
        self.offer = self._http.post("/oauth/device", data={"device_name": name}).json()
        self.code = {"code": self.offer["user_code"]}

    def poll(self):
        form = {"grant_type": DEVICE_GRANT, "device_code": self.offer["device_code"]}
        answer = self._http.post("/oauth/token", data=form).json()
        return answer.get("access_token") or answer["error"]


def test_a_terminal_gets_one_session_and_only_from_a_browser(servers, browser):
    terminal, approve = Terminal(servers, "<script>alert(1)</script>"), {"answer": "approve"}
    assert terminal.code["code"] not in terminal.offer["verification_uri"]
    asked = browser.post("/device", data=terminal.code)
    assert "not this browser's address" in problem(asked)
    assert "127.0.1.9" in asked.text and "<script>" not in asked.text
    stranger = servers.api.browser()
    assert stranger.post("/device/answer", data=terminal.code | approve).status_code == 401
    assert terminal.poll() == "authorization_pending"

    browser.post("/device/answer", data=terminal.code | approve)
    token = terminal.poll()
    assert (servers.api.grpc_code(token), terminal.poll()) == ("OK", "expired_token")

    second = Terminal(servers)
    stranger.cookies["tradewind_session"] = token
    assert stranger.post("/device/answer", data=second.code | approve).status_code == 403
    browser.post("/device/answer", data=second.code | {"answer": "refuse"})
    assert second.poll() == "access_denied"

    third = Terminal(servers)
    browser.post("/device/answer", data=third.code | approve)
    browser.post("/logout")
    assert third.poll() == "expired_token"


def test_codes_expire_and_cannot_be_guessed_at_for_long(servers, browser):
    terminal = Terminal(servers)
    expire(servers, tables.device_logins, user_code=terminal.code["code"])
    tries = [browser.post("/device", data=terminal.code).status_code for _ in range(11)]
    assert (tries, terminal.poll()) == ([404] * 10 + [429], "expired_token")


@pytest.mark.parametrize("path", ["/", "/login", "/device", "/nothing", "/static/pages.css"])
def test_rule_9_every_response_has_a_policy_and_cannot_be_framed(browser, path):
    answer = browser.get(path)
    policy = answer.headers["content-security-policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert answer.headers["x-frame-options"] == "DENY"
    assert answer.headers["x-content-type-options"] == "nosniff"
    assert not re.search(r"<script(?![^>]* src=)|\sstyle=|\son\w+=", answer.text)


@pytest.mark.parametrize("path", ["/login", "/logout", "/device", "/device/answer"])
def test_rule_9_another_site_cannot_make_a_change(servers, browser, user, path):
    del browser.headers["Sec-Fetch-Site"]
    for evidence in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": servers.apis[1].url},
        {"Origin": servers.apis[1].url},
        {"Origin": "null"},
        {},
    ):
        assert browser.post(path, headers=evidence).status_code == 403
    assert browser.name(headers={"Origin": servers.api.url}) == user
    assert browser.post(path, headers={"Origin": servers.api.url}).status_code != 403


def test_rule_9_a_password_sign_in_does_not_redirect_outside(servers, user):
    answer = servers.api.browser().sign_in(user, next="/\\outside.invalid")
    assert answer.headers["location"] == "/"


def test_bad_requests_get_a_plain_refusal(servers):
    browser = servers.api.browser()
    assert browser.post("/login", content=b"x" * 20_000).status_code == 413
    assert browser.post("/oauth/token", content=iter([b"x" * 9000] * 2)).status_code == 413
    assert browser.post("/login", content=b"\xff%ff=&&").status_code == 401
    for path in ("/static/..%2Fapp.py", "/static/%00", "/login/%0d%0a", "/login/x/callback"):
        assert browser.get(path).status_code == 404
    assert "Traceback" not in servers.api.log.read_text()
