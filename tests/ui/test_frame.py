"""What is around every page: search, preferences, the session and recovery."""

import re

from playwright.sync_api import expect

from tests.ui.harness import assert_accessible, settle


def choose(page, item):
    page.get_by_role("button", name="Account").click()
    page.get_by_role("menu").get_by_text(item).click()


def test_the_keyboard_finds_a_dag_and_a_page(admin):
    admin.goto("/dags")
    settle(admin)
    admin.keyboard.press("/")
    admin.get_by_role("combobox", name="Search DAGs and pages").press_sequentially("sales daily")
    expect(admin.get_by_role("option").first).to_contain_text("daily_sales")
    assert_accessible(admin)
    admin.keyboard.press("Enter")
    expect(admin).to_have_url(re.compile("/dags/daily_sales"))

    admin.keyboard.press("Control+k")
    admin.get_by_role("combobox", name="Search DAGs and pages").press_sequentially("home")
    admin.keyboard.press("Enter")
    expect(admin).to_have_title("Home · Tradewind")


def test_the_theme_and_the_zone_are_kept(viewer):
    viewer.goto("/dags?search=daily_sales")
    choose(viewer, "Dark")
    assert_accessible(viewer)
    viewer.get_by_role("menuitem", name="Time zone").click()
    viewer.get_by_role("combobox", name="Time zone").press_sequentially("tokyo")
    viewer.keyboard.press("Enter")
    viewer.reload()
    expect(viewer.locator("html")).to_have_attribute("data-theme", "dark")
    next_run = viewer.locator("main time").first
    expect(next_run).to_have_attribute("title", re.compile("09:00:00 Asia/Tokyo"))


def test_a_new_password_ends_the_session_and_opens_the_next(demo, page_for):
    old, new = "the first password", "the second password"
    demo.directory.user("changer", "Viewer", password=old)
    page = page_for("changer")
    page.goto("/dags?state=paused")
    choose(page, "Change password")
    page.get_by_label("Current password").fill(old)
    for field in page.get_by_label("New password").all():
        field.fill(new)
    page.keyboard.press("Enter")
    page.get_by_label("Username").fill("changer")
    page.get_by_label("Password").fill(new)
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name="Paused")).to_be_checked()
    choose(page, "Sign out")
    expect(page).to_have_url(re.compile("/login"))


def test_a_phone_has_a_menu_and_an_unknown_address_says_so(page_for):
    page = page_for("viewer", viewport={"width": 390, "height": 800})
    page.goto("/runs/nowhere")
    expect(page).to_have_title("Page not found · Tradewind")
    page.get_by_role("button", name="Pages").click()
    page.get_by_role("menuitem", name="DAGs").click()
    expect(page.get_by_role("link", name="ad_spend")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_page_whose_code_is_gone_offers_a_reload(viewer, faults):
    viewer.route("**/dag-list-*.js", lambda route: route.fulfill(status=404))
    viewer.goto("/dags")
    expect(viewer.get_by_text("may have been upgraded")).to_be_visible()
    viewer.unroute_all()
    faults.clear()
    viewer.get_by_role("button", name="Reload").click()
    expect(viewer.get_by_role("link", name="ad_spend")).to_be_visible()


def test_a_broken_watch_is_announced_and_the_page_catches_up(demo, viewer, faults):
    demo.add("missed", 'with make("missed"): EmptyOperator(task_id="t")')
    viewer.goto("/dags?search=missed")
    settle(viewer)
    viewer.route("**/WatchChanges", lambda route: route.abort())
    viewer.evaluate("dispatchEvent(new Event('online'))")
    notice = viewer.get_by_text("Live updates are interrupted")
    expect(notice).to_be_visible()
    demo.report(demo.trigger("missed"))
    viewer.unroute_all()
    expect(viewer.get_by_role("img", name="Success")).to_be_visible()
    expect(notice).to_be_hidden()
    faults[:] = [fault for fault in faults if "ERR_FAILED" not in fault]
