"""The admin pages. Connections lead to the demo's own Postgres."""

import json
import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import make_url

from tests.ui.harness import assert_accessible
from tradewind.client import Client, ClientError
from tradewind.connections import from_uri
from tradewind.v1.resources_pb2 import Variable


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def form_of(page):
    return page.get_by_role("dialog").filter(has=page.locator("form"))


def fill(form, **values):
    for label, value in values.items():
        form.get_by_label(re.compile(f"^{label}", re.IGNORECASE)).fill(str(value))


def finish(form, button):
    press(form, button)
    expect(form).to_be_hidden()


def downloaded(page, button):
    with page.expect_download() as waiting:
        press(page, button)
    return waiting.value.path().read_bytes().decode()


def test_a_connection_is_tested_and_added_and_its_secrets_never_come_back(admin, demo):
    database, answers = make_url(demo.state.database_url), []

    def overhear(route):
        answers.append((answer := route.fetch()).body())
        route.fulfill(response=answer)

    admin.route(re.compile("/rpc/.*Connection"), overhear)
    admin.goto("/admin/connections")
    follow(admin, "New connection")
    form = form_of(admin)
    fill(form, id="own/db", type="postgres", host=database.host, port=database.port)
    fill(form, schema=database.database, login=database.username, password="mistaken")
    form.get_by_role("textbox", name="Extra").fill('{"api_key": "kept-within"')
    expect(form.get_by_role("alert")).to_contain_text("not JSON")
    form.get_by_role("textbox", name="Extra").fill('{"api_key": "kept-within"}')
    press(form, "Test")
    expect(form.get_by_role("status")).to_contain_text("password authentication failed")
    fill(form, password=database.password)
    expect(form.get_by_role("status")).to_be_hidden()
    press(form, "Test")
    expect(form.get_by_role("status")).to_contain_text("It works")
    assert_accessible(admin)
    finish(form, "Create")

    follow(admin, "own/db")
    expect(admin).to_have_url("/admin/connections/own%2Fdb?team=default")
    expect(form.get_by_role("textbox", name="Extra")).to_have_text('{"api_key": "***"}')
    press(form, "Test")
    expect(form.get_by_role("status")).to_contain_text("It works")
    fill(form, description="The demo's own")
    finish(form, "Save")
    expect(admin.get_by_role("cell", name="The demo's own")).to_be_visible()

    stored = demo.client.get_connection("own/db")
    assert (stored.password, stored.extra) == (database.password, '{"api_key": "kept-within"}')
    seen = b"".join(answers).decode(errors="replace") + admin.content()
    assert "own/db" in seen and database.password not in seen and "kept-within" not in seen


def test_a_variable_is_edited_imported_exported_and_deleted(admin, demo):
    demo.client.set_variables([Variable(key="ui_lines", value="a\r\nb")])
    admin.goto("/admin/variables/ui_lines?q=ui_")
    form = form_of(admin)
    fill(form, description="Two lines")
    finish(form, "Save")
    assert demo.client.get_variable("ui_lines").value == "a\r\nb"

    follow(admin, "New variable")
    fill(form, key="ui_lines", value="<b>new</b>")
    press(form, "Create")
    expect(form.get_by_role("alert")).to_contain_text("already a variable")
    fill(form, key="ui_new")
    finish(form, "Create")
    admin.get_by_role("switch", name="Show values").check()
    expect(admin.get_by_role("cell", name="<b>new</b>")).to_be_visible()

    press(admin, "Import")
    content = b'{"ui_new": "other", "ui_list": [1]}'
    form.get_by_label("File").set_input_files({"name": "v.json", "mimeType": "", "buffer": content})
    finish(form, "Import")
    exported = json.loads(downloaded(admin, "Export"))
    assert (exported["ui_new"], exported["ui_list"]) == ("<b>new</b>", [1])

    press(admin, "Delete the variable ui_new")
    finish(form, "Delete")
    expect(admin.get_by_role("link", name=re.compile("^ui_"))).to_have_text(["ui_lines", "ui_list"])


def test_an_op_works_in_their_own_team_and_is_offered_no_secret(page_for, demo):
    page = page_for("growth-op")
    page.goto("/admin")
    tabs = page.get_by_role("navigation", name="Admin").get_by_role("link")
    expect(tabs).to_have_text(["Variables", "Connections", "Pools", "Bundles", "Executors"])
    follow(page, "New variable")
    fill(form := form_of(page), key="ui_budget", value="7")
    finish(form, "Create")
    expect(page.get_by_role("link", name="ui_budget")).to_be_visible()
    expect(page.get_by_text(re.compile("Export|Show values"))).to_have_count(0)
    follow(page, "ui_budget")
    expect(form.get_by_role("button")).to_have_text(["Replace", "Cancel", "Save", ""])
    assert "ui_budget" not in [each.key for each in demo.client.list_variables()]


def test_a_token_is_shown_once_has_its_accounts_role_and_is_revoked_on_record(admin, demo):
    admin.goto("/admin/service-accounts?new=1")
    fill(form := form_of(admin), name="ui-robot")
    form.get_by_label("Role").select_option("Viewer")
    finish(form, "Create")
    expect(admin.get_by_role("row", name="ui-robot")).to_contain_text("Viewer in default")
    press(admin, "New token for ui-robot")
    fill(form, days=3)
    press(form, "Create")
    secret = form.locator("pre").inner_text().strip()
    finish(form, "Done")
    with Client(demo.state.grpc_address, secret) as robot:
        assert {dag.team for dag in robot.list_dags()} == {"default"}
        with pytest.raises(ClientError, match="lacks the permission"):
            robot.trigger("export_orders")
    row = admin.get_by_role("row").filter(has_text="ui-robot")
    expect(row).to_be_visible()
    assert secret not in admin.content()
    row.get_by_role("button", name="Revoke").click()
    finish(form, "Revoke")
    expect(row).to_be_hidden()
    assert demo.directory.caller(secret) is None

    follow(admin, "Audit log")
    admin.get_by_role("button", name="RevokeToken").first.click()
    expect(admin).to_have_url(re.compile("action=RevokeToken"))
    expect(admin.get_by_role("cell", name="CreateToken")).to_have_count(0)


def test_a_group_is_given_a_new_role_in_a_new_team(admin, demo):
    admin.goto("/admin/teams?new=1")
    fill(form := form_of(admin), name="ui-team")
    press(form, "Create")
    expect(form.locator("pre")).to_have_count(2)
    finish(form, "Done")
    follow(admin, "Roles")
    follow(admin, "New role")
    fill(form, name="Starter")
    form.get_by_label("runs.create").check()
    finish(form, "Create")
    follow(admin, "Grants")
    follow(admin, "New grant")
    form.get_by_label("For", exact=True).select_option("group")
    fill(form, provider="okta/Data-Eng")
    form.get_by_label("Role").select_option("Starter")
    form.get_by_label("In the team").select_option("ui-team")
    finish(form, "Create")
    cells = admin.get_by_role("row", name="group:okta/data-eng").get_by_role("cell")
    expect(cells).to_have_text(["group:okta/data-eng", "Starter", "in ui-team", ""])


def test_a_query_only_reads_and_its_csv_keeps_formulas_as_text(admin, demo):
    demo.client.set_connections([from_uri("ui_query", demo.state.database_url)])
    admin.goto("/admin/query?connection=ui_query")
    editor = admin.get_by_role("textbox", name="SQL")
    editor.fill("CREATE TABLE ui_never (a int)")
    press(admin, "Run")
    expect(admin.get_by_role("alert")).to_contain_text("Without “Allow writes”")

    texts = ["=1+1", "+1", "-1", "@a", "\tb", "\rc", "<b>d</b>"]
    literals = ", ".join(f"E{text!r}" for text in texts)
    editor.press("Control+a")
    admin.keyboard.insert_text(f"SELECT unnest(ARRAY[{literals}]) AS a, -2 AS a, NULL AS b")
    editor.press("Control+Enter")
    expect(admin.get_by_role("row").last.get_by_role("cell")).to_have_text(
        [texts[-1], "-2", "NULL"]
    )
    assert_accessible(admin)
    guarded = "".join(f'"\'{text}",-2,\r\n' for text in texts[:-1])
    assert downloaded(admin, "Download CSV") == f'"a","a","b"\r\n{guarded}"<b>d</b>",-2,\r\n'


def test_a_pool_a_user_and_a_bundle_are_made_and_changed(admin, demo, tmp_path):
    form = form_of(admin)
    admin.goto("/admin")
    for page, new, change, shown in (
        ("Pools", {"name": "ui_pool", "slots": 2}, {"slots": -1}, "0 of any"),
        ("Users", {"username": "ui_user"}, {"email": "e@x", "new": "twelve letters"}, "e@x"),
        ("Bundles", {"name": "ui_git", "url": f"file://{tmp_path}"}, {"branch": "b"}, "at b"),
    ):
        follow(admin, page)
        follow(admin, f"New {page.lower()[:-1]}")
        fill(form, **new)
        finish(form, "Create")
        follow(admin, name := next(iter(new.values())))
        fill(form, **change)
        finish(form, "Save")
        expect(row := admin.get_by_role("row", name=name)).to_contain_text(shown)
        row.get_by_role("button", name="Delete").click()
        finish(form, "Delete")
        expect(row).to_be_hidden()
    follow(admin, "Audit log")
    admin.get_by_role("row", name="ResetPassword").get_by_role("button").first.click()
    expect(admin.get_by_role("dialog", name="ResetPassword")).to_contain_text("ui_user")
