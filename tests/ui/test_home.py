"""The home page and the list of DAGs."""

import re

from playwright.sync_api import expect

from tests.ui.harness import address_of, assert_accessible, settle


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def listed(page):
    return page.locator("[role=cell] a[title].truncate")


def test_home_shows_a_failure_as_it_happens_and_why_work_is_held(demo, admin):
    admin.goto("/")
    expect(admin.get_by_role("img", name="Healthy")).to_have_count(4)
    demo.add(
        "troubled",
        """
        with make("troubled"):
            @task
            def load():
                raise ValueError("the ledger is empty")
            load()
        with make("behind", schedule="@daily", catchup=True, max_active_runs=1):
            @task(pool="closed")
            def held(): ...
            held()
        """,
    )
    run = demo.trigger("troubled")
    error = section(admin, "Failing").get_by_role("link", name="ValueError: the ledger is empty")
    expect(error).to_have_attribute("href", address_of(run, "load"))
    expect(section(admin, "Late")).to_contain_text(re.compile("behind.*max_active_runs is 1"))
    expect(section(admin, "Waiting")).to_contain_text(re.compile("behind.*held.*closed"))

    demo.client.pause("behind")
    expect(section(admin, "Late")).not_to_contain_text("behind")


def test_the_list_is_filtered_through_its_address(admin):
    admin.goto("/dags")
    admin.get_by_role("button", name="Tags").click()
    admin.get_by_role("checkbox", name="marketing").check()
    expect(listed(admin)).to_have_text(["ad_spend", "attribution"])
    assert_accessible(admin)
    admin.keyboard.press("Escape")
    admin.get_by_role("radio", name="Failing").check()
    admin.reload()
    expect(listed(admin)).to_have_text(["ad_spend"])
    admin.get_by_label("Team").select_option("default")
    admin.get_by_role("link", name="Clear the filters").click()
    admin.get_by_role("searchbox").fill("CLOSE month")
    expect(listed(admin)).to_have_text(["close_the_month"])


def test_the_list_follows_files_and_pauses(demo, viewer):
    viewer.goto("/dags?search=edited_live")
    settle(viewer)
    row, good = viewer.get_by_role("row").last, 'with make("edited_live", schedule="@daily"): 0\n'
    demo.write("edited_live", good)
    expect(row).to_contain_text("Daily at 00:00")
    demo.client.pause("edited_live")
    expect(row).to_contain_text("Paused")
    demo.client.unpause("edited_live")
    expect(row).not_to_contain_text("Paused")

    demo.write("edited_live", "1 / 0")
    expect(row).to_contain_text("Import error")
    viewer.get_by_role("button", name="Show all").click()
    error = viewer.get_by_role("article").filter(has_text=re.compile(r"edited_live\.py:\d+"))
    expect(error).to_contain_text("ZeroDivisionError")
    assert_accessible(viewer)
    demo.write("edited_live", good)
    expect(error).to_be_hidden()
