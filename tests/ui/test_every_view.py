"""What holds on every view: it is accessible, markup stays text, and a Viewer changes nothing."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from loadtests.demo.deployment import HOSTILE_RUN_ID
from loadtests.demo.screenshots import with_latest_run
from tests.access.calls import METHODS, request_of
from tests.api.grpc_web import HEADERS, framed
from tests.ui.harness import accessibility_faults, go, settle
from tradewind_services.common.access import RULES
from tradewind_services.common.permissions import BUILT_IN_ROLES

RUN = "/dags/daily_sales/runs/latest"
TASK = f"{RUN}/tasks/transform.load_region/mapped/2"
TABS = "grid graph gantt durations calendar runs source docs"
FOR_EVERYONE = [
    "/",
    "/dags",
    *(f"/dags/daily_sales/{tab}" for tab in TABS.split()),
    "/dags/inventory_snapshot/backfills",
    RUN,
    TASK,
    f"{RUN}/tasks/extract.orders?pane=xcoms",
    f"{RUN}/tasks/extract.refunds?pane=fields",
    f"{TASK}?pane=attempts",
    "/dags/train_ranker/runs",
    "/runs",
    "/tasks",
    "/assets",
    "/assets/default/warehouse.orders",
    "/dependencies",
    *(f"/admin/{page}" for page in ("pools", "bundles", "executors")),
]
SECRET = "variables connections query users service-accounts teams roles grants tokens audit"
FOR_ADMINS = [f"/admin/{page}" for page in SECRET.split()]

CHANGES = re.compile(
    r"(trigger|clear|mark|delete|remove|backfill|(un)?pause|resume|cancel|add|new|create|edit"
    r"|import|revoke|refresh|record|save|select (all|row))\b(?! (the )?(filter|search|error))",
    re.IGNORECASE,
)
CONTROLS = """() => [...document.querySelectorAll(
  "main :is(button, input, textarea, [role=switch], [role=checkbox])"
)].map((each) => each.role === "switch" ? "pause" : each.ariaLabel ?? each.textContent.trim())"""


def offers(page):
    return {name for name in page.evaluate(CONTROLS) if CHANGES.match(name)}


def walk(page, demo, addresses):
    for address in addresses:
        go(page, with_latest_run(demo, address))
        yield address


def test_every_view_is_accessible_in_both_themes(admin, demo):
    found, offered = {}, set()
    for address in walk(admin, demo, FOR_EVERYONE + FOR_ADMINS):
        assert "not found" not in admin.title()
        found[address] = accessibility_faults(admin)
        offered |= offers(admin)
        admin.emulate_media(color_scheme="dark")
        expect(admin.locator("html")).to_have_attribute("data-theme", "dark")
        found[f"{address} in the dark"] = accessibility_faults(admin, only="color-contrast")
        admin.emulate_media(color_scheme="light")
    assert {address: faults for address, faults in found.items() if faults} == {}
    # So the next test looks for the right things.
    verbs = {name.split()[0].lower() for name in offered}
    assert verbs >= {"trigger", "clear", "mark", "pause", "backfill", "new", "select"}


def test_a_viewer_is_offered_no_change(viewer, demo):
    offered = {}
    for address in walk(viewer, demo, FOR_EVERYONE + FOR_ADMINS[:2]):
        offered[address] = offers(viewer)
        assert address in FOR_ADMINS or "lacks the permission" not in viewer.inner_text("main")
    assert {address: names for address, names in offered.items() if names} == {}
    assert "warehouse" not in viewer.inner_text("main")


def test_a_viewer_is_refused_every_change_that_a_page_could_send(viewer):
    send = """async ([path, headers, bytes]) =>
      (await fetch(path, { method: "POST", headers, body: new Uint8Array(bytes) })).text()"""
    viewer.goto("/dags")
    changes = [
        path
        for path in METHODS
        if RULES[path].permission and RULES[path].permission not in BUILT_IN_ROLES["Viewer"]
    ]
    assert len(changes) > 50
    for path in changes:
        request = request_of(path)
        if "dag_id" in request.DESCRIPTOR.fields_by_name:
            request.dag_id = "daily_sales"
        body = list(framed(request.SerializeToString()))
        assert "grpc-status: 7\r\n" in viewer.evaluate(send, [f"/rpc{path}", HEADERS, body]), path


HOSTILE_RUN = f"/dags/hostile/runs/{quote(HOSTILE_RUN_ID, '')}"
# The words that follow the markup in the places that each view shows.
PLACES = {
    "/": "run error",
    "/dags?search=hostile": "name tag",
    "/dags/hostile/grid": "name owner tag group",
    "/dags/hostile/graph": "label",
    "/dags/hostile/docs": "description doc param",
    "/dags/hostile/source": "",
    "/runs?dag=hostile": "run",
    f"{HOSTILE_RUN}?pane=details": "run conf note",
    f"{HOSTILE_RUN}/tasks/last": "log error link",
    f"{HOSTILE_RUN}/tasks/last?pane=details": "task owner",
    f"{HOSTILE_RUN}/tasks/group.first?pane=fields": "field",
    f"{HOSTILE_RUN}/tasks/group.first?pane=xcoms": "key xcom",
    "/assets": "asset",
    "/dependencies?focus=dag:hostile": "",
    "/admin/audit?dag=hostile": "",
}
PLANTED = (
    "#pwned, main script, main iframe, [onerror], [href^='javascript:' i], [src^='javascript:' i]"
)


def assert_only_text(page, places):
    """A script that ran, or tried to, would also be one of the test's `faults`."""
    for place in places.split():
        expect(page.locator("body")).to_contain_text(re.compile(rf"(alert\(1\)>|</script>){place}"))
    assert page.locator(PLANTED).count() == 0


def test_markup_stays_text(admin):
    for address, places in PLACES.items():
        go(admin, address)
        assert_only_text(admin, places)

    go(admin, "/dags/hostile/grid")
    admin.get_by_role("button", name="Trigger").first.click()
    assert_only_text(admin, "title help")
    expect(admin.get_by_role("textbox", name="</script>title")).to_have_value(re.compile("<img"))
    admin.keyboard.press("Escape")
    admin.get_by_role("button", name="Search").click()
    admin.keyboard.type("hostile")
    expect(admin.get_by_role("option").first).to_contain_text("<script>")
    assert_only_text(admin, "")


def test_an_odd_run_id_survives_a_reload(admin):
    admin.goto(f"{HOSTILE_RUN}/tasks/last")
    assert_only_text(admin, "log")


@pytest.mark.parametrize("how", ["inline", "handler", "eval"])
def test_markup_that_did_get_in_could_not_run(admin, faults, how):
    admin.goto("/dags")
    settle(admin)
    admin.evaluate(
        {
            "inline": "document.body.append(Object.assign("
            "document.createElement('script'), { textContent: 'window.ran = 1' }))",
            "handler": "document.body.setAttribute('onclick', 'window.ran = 1');"
            "document.body.click()",
            "eval": "void setTimeout('window.ran = 1')",
        }[how]
    )
    settle(admin)
    assert admin.evaluate("window.ran") is None
    assert any("Content Security Policy" in fault for fault in faults)
    faults.clear()
